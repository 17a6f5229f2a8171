// The suite checks each rule that the gateway relies on, and runs a gateway on the store.
import { test } from "node:test";
import { storeSuite } from "waybill/testing";
import { MapStorage } from "./store.js";

for (const { name, run } of storeSuite({ storage: () => MapStorage, persistent: false })) test(name, run);
