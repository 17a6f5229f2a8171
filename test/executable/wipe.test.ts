// The wipe writes to the database file itself, so a kill in the middle of a write must harm nothing.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { expect, it } from "vitest";
import { makeInstallation } from "../support/gatewayProcess.js";

/** Loaded into the executable. It does half of the wipe's fifth write, and is then killed. */
const KILLER = `
  const fs = require("node:fs");
  const write = fs.writeSync;
  let left = 5;
  fs.writeSync = (file, bytes, offset, length, position) => {
    if (position > 0 && fs.existsSync("armed") && --left === 0) {
      write(file, bytes, offset, length >> 1, position);
      fs.writeFileSync("killed", "");
      process.kill(process.pid, "SIGKILL");
    }
    return write(file, bytes, offset, length, position);
  };
  require("node:module").syncBuiltinESMExports();`;

it("a kill during the wipe leaves every row, and the next prune finishes it", async () => {
  const { folder, cli } = makeInstallation({}, { NODE_OPTIONS: "--require ./killer.cjs" });
  const file = join(folder, ".waybill", "waybill.db");
  const withStore = (use) => {
    const store = new Sqlite(file);
    const result = use(store);
    store.close();
    return result;
  };
  const contents = (store) => [store.pragma("integrity_check"), store.prepare("SELECT * FROM t").all()];
  writeFileSync(join(folder, "killer.cjs"), KILLER);
  await cli(["send", "--to", "you", "makes the store"]);
  const before = withStore((store) => {
    store.exec(
      "PRAGMA secure_delete = ON; CREATE TABLE t (n INTEGER PRIMARY KEY, text); CREATE INDEX i ON t (text); BEGIN",
    );
    const put = store.prepare("INSERT INTO t VALUES (?, ?) ON CONFLICT DO UPDATE SET text = excluded.text");
    // Some rows overflow their page, and begin each further page with bytes that could pass for a header.
    const words = (n, times) => (n % 3 ? "\r\n\u0002\u0005" : "PRIVATE-").repeat(n % 50 ? times : 3000);
    for (let n = 0; n < 1500; n++) {
      put.run(n, words(n, 20));
      if (n > 10) put.run(n - 10, words(n - 10, 20 + ((n * 37) % 90)));
    }
    return contents(store.exec("DELETE FROM t WHERE n % 3 = 0; COMMIT"));
  });

  writeFileSync(join(folder, "armed"), "");
  await cli(["prune"]);
  rmSync(join(folder, "killed"));
  expect([withStore(contents), readFileSync(file).includes("PRIVATE")]).toEqual([before, true]);

  rmSync(join(folder, "armed"));
  expect((await cli(["prune"])).code).toBe(0);
  expect([withStore(contents), readFileSync(file).includes("PRIVATE")]).toEqual([before, false]);
});
