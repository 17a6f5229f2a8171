// What a turn costs as nodes are added. The nodes share this machine's cores, so read the costs rather than the rate.
import { setTimeout } from "node:timers/promises";
import { closedLoop, inFreshFolder, printHeadings, printRow } from "./measure.mjs";
import { freePort, query, withPostgres } from "./postgres.mjs";
import { API_TOKEN, withWaybill } from "./processes.mjs";
import { conversing, telegramAccount, withPool, withTelegram } from "./telegram.mjs";

const ACCOUNTS = Array.from({ length: 32 }, (_, n) => `bot${n}`);
const AT_ONCE_A_NODE = 32;
const WARM_UP_TURNS_A_NODE = 4000;
const SECONDS = 5;

/** Gives `work` a list of `count` nodes, each with a `post`. */
const withNodes = async (count, config, work, nodes = []) => {
  if (nodes.length === count) return work(nodes);
  const cluster = { host: "127.0.0.1", port: await freePort() };
  return inFreshFolder((folder) =>
    withWaybill(folder, { ...config, cluster }, (server) =>
      withPool(server.url, (post) =>
        withNodes(count, config, work, [...nodes, { ...server, post, address: `${cluster.host}:${cluster.port}` }]),
      ),
    ),
  );
};

/** Waits until every node has accounts and none is moving, and gives each account's node. */
const ownersOnceSettled = async (nodes) => {
  const headers = { authorization: `Bearer ${API_TOKEN}` };
  for (let before; ; await setTimeout(2000)) {
    const { items } = await (await fetch(`${nodes[0].url}/v1/accounts`, { headers })).json();
    const owners = ACCOUNTS.map((name) => items.find(({ id, state }) => id === name && state === "connected")?.node);
    const spread = new Set(owners);
    if (!spread.has(undefined) && spread.size === nodes.length && String(owners) === before)
      return owners.map((owner) => nodes.find(({ address }) => address === owner));
    before = String(owners);
  }
};

const COUNTS = `SELECT sum(calls)::int AS statements,
    COALESCE(sum(calls) FILTER (WHERE query = 'COMMIT'), 0)::int AS commits,
    COALESCE(sum(calls) FILTER (WHERE query LIKE 'SELECT pg_notify%'), 0)::int AS signals,
    (SELECT count(*)::int FROM pg_stat_activity WHERE application_name LIKE 'waybill%') AS connections
  FROM pg_stat_statements`;

/** What the nodes and the database do during `work`. */
const usage = async (postgres, nodes, work) => {
  const nodesCpuMs = () => nodes.reduce((sum, node) => sum + node.cpuMs(), 0);
  await query(postgres.url, "SELECT pg_stat_statements_reset()");
  const [nodesBefore, postgresBefore] = [nodesCpuMs(), postgres.cpuMs()];
  const result = await work();
  const cpu = { nodesMs: nodesCpuMs() - nodesBefore, postgresMs: postgres.cpuMs() - postgresBefore };
  return { ...result, ...cpu, ...(await query(postgres.url, COUNTS))[0] };
};

const measure = async (postgres, platform, nodes) => {
  const owners = await ownersOnceSettled(nodes);
  const idle = await usage(postgres, nodes, () => setTimeout(3000));
  let [sent, toOwner] = [0, false];
  const post = (_, headers, update) => {
    const account = update.message.chat.id % ACCOUNTS.length;
    const node = toOwner ? owners[account] : nodes[Math.floor(Math.random() * nodes.length)];
    sent++;
    return node.post(`/hooks/${ACCOUNTS[account]}`, headers, update);
  };
  const turn = conversing(platform, post);
  const atOnce = AT_ONCE_A_NODE * nodes.length;
  await closedLoop(atOnce, turn, () => sent >= WARM_UP_TURNS_A_NODE * nodes.length);
  for (toOwner of nodes.length === 1 ? [true] : [true, false]) {
    const busy = await usage(postgres, nodes, () => closedLoop(atOnce, turn, (_, seconds) => seconds >= SECONDS));
    const each = (key) => busy[key] / busy.count;
    printRow(
      ...[nodes.length, toOwner ? "The account's node" : "Any node", busy.perSecond],
      ...["nodesMs", "postgresMs", "statements", "commits", "signals"].map(each),
      ...[busy.connections, idle.statements / 3],
    );
  }
};

/** `counts` are the sizes of cluster to measure. */
export const cluster = (counts) =>
  withPostgres((postgres) =>
    withTelegram(async (platform) => {
      printHeadings(
        ...["Nodes", "Webhooks go to", "Turns a second", "A turn: nodes' CPU, ms", "Postgres's CPU, ms"],
        ...["Statements", "Commits", "`NOTIFY`s", "Connections", "Statements a second at idle"],
      );
      const accounts = Object.fromEntries(ACCOUNTS.map((name) => [name, telegramAccount(platform.url)]));
      for (const count of counts) {
        const config = { accounts, database: await postgres.createDatabase() };
        await withNodes(count, config, (nodes) => measure(postgres, platform, nodes));
      }
    }),
  );
