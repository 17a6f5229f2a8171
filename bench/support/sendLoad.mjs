// The parts of bench:scale that put the send side under load. A part that misses its bar sets the exit code to 1.
import { setTimeout } from "node:timers/promises";
import { inFreshFolder, median, printHeadings, printRow, timed, verdict } from "./measure.mjs";
import { freePort, hasPostgres, withPostgres } from "./postgres.mjs";
import { API_TOKEN, withWaybill } from "./processes.mjs";
import { conversing, telegramAccount, withPool, withTelegram } from "./telegram.mjs";

const CHATS = 100_000;
/** `conversing` writes from the chats after this one, so people who are answered are among those of a broadcast. */
const FIRST_CHAT = 10_000;

/** `work` gets the platform, and a function that runs a gateway on the same store each time. */
const withStore = (account, work) =>
  withTelegram((platform) =>
    inFreshFolder((folder) => {
      const accounts = { bot: { ...telegramAccount(platform.url), ...account } };
      const withGateway = (use, nodeFlags, config) =>
        withWaybill(
          folder,
          { accounts, ...config },
          (server) =>
            withPool(server.url, (post) => {
              const api = (path, json = {}) => post(`/v1${path}`, { authorization: `Bearer ${API_TOKEN}` }, json);
              return use({ server, post, api });
            }),
          nodeFlags,
        );
      return work(platform, withGateway);
    }),
  );

const broadcast = async (api, chats, content) => {
  for (let from = 0; from < chats; from += 1000) {
    const length = Math.min(1000, chats - from);
    // From the last chat down, so that the first chats have the longest wait.
    const targets = Array.from({ length }, (_, n) => ({ account: "bot", to: `${FIRST_CHAT + chats - from - n}` }));
    await api("/broadcasts", { ...content, targets });
  }
};

const until = async (done) => {
  while (!(await done())) await setTimeout(100);
};

const ownerOf = async ({ url }) => {
  const response = await fetch(`${url}/v1/accounts/bot`, { headers: { authorization: `Bearer ${API_TOKEN}` } });
  const { state, node } = await response.json();
  return state === "connected" ? node : undefined;
};

const replyBehindBulkOn = (store, database) =>
  withStore({ pacing: "platform" }, async (platform, withGateway) => {
    const title = `Behind 100,000 paced sends, ${store}`;
    printHeadings(title, "Median reply, ms", "Slowest, ms", "Bulk sends a second", "Under 1 s");
    const measure = async (label, post, firstUpdate) => {
      const runTurn = conversing(platform, post, CHATS, firstUpdate);
      const { onMessage } = platform;
      let bulk = 0;
      platform.onMessage = (sent) => (sent.text === "news" ? bulk++ : onMessage(sent));
      const times = [];
      const ms = await timed(async () => {
        while (times.length < 20) times.push((await Promise.all([timed(runTurn), setTimeout(250)]))[0]);
      });
      const slowest = Math.max(...times);
      printRow(label, median(times), slowest, (bulk * 1000) / ms, verdict(slowest < 1000 && bulk > 0));
    };
    const withOne = (use) => withGateway(use, [], { database });
    await withOne(async ({ api, post }) => {
      await broadcast(api, CHATS, { text: "news" });
      await measure("As accepted", post, 0);
    });
    await withOne(({ post }) => measure("After a restart", post, CHATS / 4));
    if (database === undefined) return;

    const ports = [await freePort(), await freePort()];
    const withNode = (port, use) => withGateway(use, [], { database, cluster: { port } });
    await withNode(ports[0], (first) =>
      withNode(ports[1], async (second) => {
        // The account may move once the second node has joined.
        await setTimeout(10_000);
        await until(() => ownerOf(first.server));
        const isFirst = (await ownerOf(first.server)).endsWith(`:${ports[0]}`);
        const [owner, other] = isFirst ? [first, second] : [second, first];
        await measure("In a cluster, on the account's node", owner.post, CHATS / 2);
        await measure("On another node", other.post, (3 * CHATS) / 4);
      }),
    );
  });

export const replyBehindBulk = async () => {
  await replyBehindBulkOn("SQLite");
  if (hasPostgres) await withPostgres(async (server) => replyBehindBulkOn("Postgres", await server.createDatabase()));
};

export const longBacklog = () =>
  withStore({}, async (platform, withGateway) => {
    printHeadings("Sends of 40,000 characters, 256 MB heap", "Seconds to drain", "Peak memory, MB", "All sent");
    const [chats, each] = [200, 30];
    const heap = ["--max-old-space-size=256"];
    await withGateway(async ({ api }) => {
      await api("/accounts/bot/pause");
      const content = { text: `${"word ".repeat(7999)}ended`, format: "plain" };
      for (let round = 0; round < each; round++) await broadcast(api, chats, content);
    }, heap);
    await withGateway(async ({ server, api }) => {
      let ended = 0;
      platform.onMessage = ({ text }) => text.endsWith("ended") && ended++;
      await api("/accounts/bot/resume");
      // Reading its memory throws once the gateway has died.
      const ms = await timed(() => until(() => server.peakMemoryMb() > 0 && ended >= chats * each));
      printRow(chats * each, ms / 1000, server.peakMemoryMb(), verdict(ended === chats * each));
    }, heap);
  });

export const messageCost = () =>
  withStore({}, (platform, withGateway) =>
    withGateway(async ({ server, api }) => {
      printHeadings("Parts in a message", "KB written a part", "Against 30 parts", "Linear");
      const kilobytesEach = async (parts) => {
        let sent = 0;
        platform.onMessage = () => sent++;
        const text = Array.from({ length: parts }, () => "x".repeat(4000)).join("\n\n");
        const before = server.bytesWritten();
        for (let n = 0; n < 20; n++) await api("/messages?wait=true", { account: "bot", to: "1", text });
        return (server.bytesWritten() - before) / sent / 1000;
      };
      // A new store also writes its reserve file, which would count against the first size.
      await kilobytesEach(30);
      let base;
      for (const parts of [30, 120]) {
        const each = await kilobytesEach(parts);
        base ??= each;
        printRow(parts, each, each / base, verdict(each / base < 1.2));
      }
    }),
  );

export const waitingChats = () =>
  withStore({}, (platform, withGateway) =>
    withGateway(async ({ server, api }) => {
      printHeadings("Chats told to wait an hour", "CPU, % of a core", "Memory, MB", "Under 2%");
      let refused = 0;
      platform.retryAfter = 3600;
      platform.onMessage = () => refused++;
      await broadcast(api, CHATS, { text: "news" });
      await until(() => refused >= CHATS);
      await setTimeout(10_000);
      const before = server.cpuMs();
      // The hourly clean-up first runs a minute after the start, and would dominate a shorter measurement.
      await setTimeout(90_000);
      const share = (server.cpuMs() - before) / 900;
      printRow(CHATS, share, server.memoryMb(), verdict(share < 2));
    }),
  );
