// A shop's orders as an MCP server. Refunds are appended to refunds.jsonl, in place of a call to a payment provider.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const LEDGER = process.env.SHOP_LEDGER ?? "refunds.jsonl";
/** How long the shop takes to answer. Raise it to leave time to kill the gateway during a call. */
const DELAY_MS = Number(process.env.SHOP_DELAY_MS ?? 0);

const ORDERS = new Map([
  ["1042", { item: "Walking boots", amount: 80, status: "returned" }],
  ["1043", { item: "Rain jacket", amount: 120, status: "delivered" }],
]);

const refundsOf = (order) =>
  (existsSync(LEDGER) ? readFileSync(LEDGER, "utf8").split("\n").filter(Boolean) : [])
    .map((line) => JSON.parse(line))
    .filter((refund) => refund.order === order);

const answer = async (value, isError = false) => {
  await setTimeout(DELAY_MS);
  return { content: [{ type: "text", text: JSON.stringify(value) }], isError };
};

const input = (properties) => fromJsonSchema({ type: "object", properties, required: Object.keys(properties) });
const order = { type: "string", description: "The order number" };

serveStdio(() => {
  const server = new McpServer({ name: "shop", version: "1.0.0" });

  // Read-only, so it runs without asking anyone.
  server.registerTool(
    "lookup_order",
    {
      description: "Show an order and its refunds",
      inputSchema: input({ order }),
      annotations: { readOnlyHint: true },
    },
    ({ order }) =>
      ORDERS.has(order) ? answer({ ...ORDERS.get(order), refunds: refundsOf(order) }) : answer("No such order", true),
  );

  // It has no guard against a second call. Waybill asks staff first, and makes each call at most once.
  server.registerTool(
    "refund_order",
    { description: "Refund an order", inputSchema: input({ order, amount: { type: "number", exclusiveMinimum: 0 } }) },
    ({ order, amount }) => {
      if (amount > (ORDERS.get(order)?.amount ?? 0)) return answer("No such order, or more than was paid", true);
      appendFileSync(LEDGER, `${JSON.stringify({ order, amount })}\n`);
      return answer({ refunded: amount });
    },
  );
  return server;
});
