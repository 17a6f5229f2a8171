// Workspaces install a Slack app through its OAuth pages, and one uninstalls it. Their accounts must follow.
import { createHmac } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { FakeHttp } from "../src/testing/transport/index.js";
import type { ApiPart, ApiWorld } from "./ApiPhase.js";
import { SECRET } from "./Platform.js";
import type { World } from "./World.js";

export const SLACK_APPS = {
  app: {
    ...{ clientId: "1.2", clientSecret: SECRET, signingSecret: SECRET, public: true },
    ...{ publicUrl: "https://gateway.example", apiUrl: "https://slack.example/api" },
  },
};

const [STAYS, LEAVES] = ["T1", "T2"];
const CHANNEL = "C0123456789";

export interface Slack {
  readonly http: FakeHttp;
  /** Gives a code that can be traded once, for a token of the same name. */
  readonly authorize: (workspace: string) => string;
  /** The token of each message that was posted. */
  readonly postedWith: ReadonlyArray<string>;
}

export const makeSlack = (world: World): Slack => {
  const unusedCodes = new Map<string, string>();
  const postedWith: Array<string> = [];
  let codes = 0;

  const answerTo = (method: string | undefined, token: string, code: string): object => {
    if (method === "auth.test") return { ok: true, user_id: "UBOT" };
    if (method === "chat.postMessage") return { ok: true, channel: CHANNEL, ts: `${postedWith.push(token)}.000000` };
    if (method !== "oauth.v2.access") return { ok: true, channels: [], messages: [] };
    const id = unusedCodes.get(code);
    return unusedCodes.delete(code)
      ? { ok: true, access_token: code, team: { id } }
      : { ok: false, error: "invalid_code" };
  };

  return {
    postedWith,
    authorize: (workspace) => {
      unusedCodes.set(`xoxb-${++codes}`, workspace);
      return `xoxb-${codes}`;
    },
    http: ({ url, headers, body }) =>
      Effect.sync(() => {
        const token = headers.authorization?.replace("Bearer ", "") ?? "";
        const json = answerTo(url.pathname.split("/").at(-1), token, (body as { code?: string })?.code ?? "");
        return world.injectingFaults && world.random.happens(0.05) ? "reset" : { json };
      }),
  };
};

export const makeSlackInstall = ({ world, request }: ApiWorld, slack: Slack): ApiPart => {
  const { random, note, violate } = world;
  let token: string | undefined;

  /** After a crash the code may be used up. The person is then told to start again, and does. */
  const install = Effect.fnUntraced(function* (workspace: string) {
    for (; ; yield* Effect.sleep(random.between(1, 1000))) {
      const { headers = {} } = yield* request("GET /slack/app/install");
      const state = new URL(String(headers.location)).searchParams.get("state") ?? "";
      const [code, cookie] = [slack.authorize(workspace), String(headers["set-cookie"]).split(";")[0]];
      const callback = `GET /slack/app/callback?${new URLSearchParams({ code, state })}`;
      if ((yield* request(callback, { headers: { cookie } })).status !== 200) continue;
      note(`the Slack app is installed in ${workspace}`);
      return code;
    }
  });

  /** Slack signs each delivery anew, so one that has become too old is repeated. */
  const uninstall = Effect.gen(function* () {
    const event_time = Math.floor((yield* Clock.currentTimeMillis) / 1000);
    const body = { type: "event_callback", team_id: LEAVES, event_time, event: { type: "app_uninstalled" } };
    for (; ; yield* Effect.sleep(1000)) {
      const seconds = `${Math.floor((yield* Clock.currentTimeMillis) / 1000)}`;
      const signature = createHmac("sha256", SECRET)
        .update(`v0:${seconds}:${JSON.stringify(body)}`)
        .digest("hex");
      const headers = { "x-slack-request-timestamp": seconds, "x-slack-signature": `v0=${signature}` };
      if ((yield* request("POST /slack/app/events", { headers, body })).status === 200) return;
    }
  });

  return {
    run: Effect.gen(function* () {
      token = yield* install(STAYS);
      yield* install(LEAVES);
      yield* uninstall;
      note(`the Slack app is uninstalled from ${LEAVES}`);
    }),
    judge: Effect.gen(function* () {
      const sendIn = (workspace: string) =>
        request("POST /v1/messages", { body: { account: `app-${workspace}`, to: CHANNEL, text: "Hello", wait: true } });
      const [stayed, left] = [yield* sendIn(STAYS), yield* sendIn(LEAVES)];
      if (stayed.status !== 200 || slack.postedWith[0] !== token)
        violate("installation lost", `a send got ${stayed.status}, and used ${slack.postedWith} for ${token}`);
      if (left.status !== 404) violate("removed account went on", `a send in ${LEAVES} got ${left.status}`);
    }),
  };
};
