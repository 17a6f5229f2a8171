// The suite checks each rule that the gateway relies on, and runs a gateway on the store.
import { describe, test } from "node:test";
import { MemoryStorage } from "waybill";
import { storeSuite } from "waybill/testing";
import { withReceiptsIn } from "./receipts.js";
import { MapStorage, makeMapDriver } from "./store.js";

describe("a store in Maps", () => {
  for (const { name, run } of storeSuite({ storage: () => MapStorage, persistent: false })) test(name, run);
});

describe("SQLite, with its receipts in a Map", () => {
  const storage = () => withReceiptsIn(makeMapDriver(), MemoryStorage);
  for (const { name, run } of storeSuite({ storage, persistent: false, shared: false })) test(name, run);
});
