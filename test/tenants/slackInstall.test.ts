// The install against `emulate`. Token rotation and a second workspace, which it lacks, follow Slack's published shapes.
import * as Effect from "effect/Effect";
import { createEmulator } from "emulate";
import { expect, it, onTestFinished } from "vitest";
import { SECRET, signed } from "../channels/slack/fake.js";
import { makeEmbedded } from "../support/embedded.js";
import { makeTenant, serve, until } from "./support.js";

const PUBLIC_URL = "https://gateway.test/bots";
const CLIENT = { clientId: "123.456", clientSecret: "the-client-secret" };

const openWith = async (app) => {
  const account = { dm: "open", groups: "open", live: "off", pacing: "off" };
  const slackApps = { helper: { ...CLIENT, signingSecret: SECRET, publicUrl: PUBLIC_URL, account, ...app } };
  const { open } = makeEmbedded({ slackApps });
  const world = { gateway: await open(), open };
  const visit = (url, cookie = "") =>
    fetch(url.replace(PUBLIC_URL, world.gateway.url), { redirect: "manual", headers: { cookie } });
  const begin = async (url = `${PUBLIC_URL}/slack/helper/install`) => {
    const { headers } = await visit(url);
    return { authorize: new URL(headers.get("location")), cookie: headers.get("set-cookie").split(";")[0] };
  };
  const post = (payload, type) =>
    fetch(`${world.gateway.url}/slack/helper/events`, {
      method: "POST",
      ...signed(type ? payload : JSON.stringify(payload), Date.now(), type),
    });
  const installed = async () =>
    (await world.gateway.admin.listAccounts({ source: "install" })).items.map(({ id }) => id).sort();
  return Object.assign(world, { visit, begin, post, installed });
};

let serial = 0;
const eventFrom = (team_id, event, more = {}) => ({
  ...{ type: "event_callback", team_id, event_id: `Ev${++serial}`, event_time: Math.floor(Date.now() / 1000) },
  ...{ event: { ts: `${Math.floor(Date.now() / 1000)}.${String(serial).padStart(6, "0")}`, ...event }, ...more },
});

it("installs through emulate's OAuth pages, answers in the workspace, and uninstalls", async () => {
  const oauth_apps = [
    {
      client_id: CLIENT.clientId,
      client_secret: CLIENT.clientSecret,
      name: "Helper",
      redirect_uris: [`${PUBLIC_URL}/slack/helper/callback`],
    },
  ];
  const seed = { slack: { users: [{ name: "ann" }], oauth_apps } };
  const emulator = await createEmulator({ service: "slack", port: 0, hostname: "127.0.0.1", seed });
  onTestFinished(() => emulator.close());
  const { gateway, visit, begin, post, installed } = await openWith({
    public: true,
    apiUrl: `${emulator.url}/api`,
    authorizeUrl: `${emulator.url}/oauth/v2/authorize`,
  });

  const { authorize, cookie } = await begin();
  const user_id = /name="user_id" value="(\w+)"/.exec(await (await fetch(authorize)).text())[1];
  const body = new URLSearchParams({ ...Object.fromEntries(authorize.searchParams), user_id });
  const allowed = await fetch(`${emulator.url}/oauth/v2/authorize/callback`, {
    method: "POST",
    body,
    redirect: "manual",
  });
  const callback = allowed.headers.get("location");
  expect((await visit(callback)).status).toBe(400);
  expect(await (await visit(callback, cookie)).text()).toContain("The app is installed");
  expect((await visit(callback, cookie)).status).toBe(400);

  const [id] = await installed();
  const { installation, config } = await gateway.admin.getAccount({ id });
  expect([id, config]).toEqual([`helper-${installation.workspaceId}`, { channel: "slack", token: "<redacted>" }]);
  const sent = await gateway.send({ account: id, to: "C000000001", text: "Hello" });
  expect(sent.status).toBe("sent");
  expect(await (await post({ type: "url_verification", challenge: "c" })).json()).toEqual({ challenge: "c" });
  expect((await post(eventFrom(installation.workspaceId, { type: "app_uninstalled" }))).status).toBe(200);
  expect(await installed()).toEqual([]);
});

/** A code is a workspace's id. Each refresh token works once, and only the newest access token does. */
const rotatingSlack = async () => {
  const slack = { generations: new Map(), expired: new Set(), posts: [] };
  const issue = (team) => {
    const generation = (slack.generations.get(team) ?? 0) + 1;
    slack.generations.set(team, generation);
    const tokens = { access_token: `xoxe.xoxb-${team}-${generation}`, refresh_token: `xoxe-${team}-${generation}` };
    return {
      ok: true,
      token_type: "bot",
      expires_in: 43_200,
      ...tokens,
      team: { id: team, name: `<b>${team}</b>` },
      enterprise: null,
    };
  };
  const teamOf = (token = "") => {
    const [, team, generation] = token.split("-");
    return slack.generations.get(team) === Number(generation) ? team : undefined;
  };
  const answer = ({ url, headers, body }) => {
    if (url.pathname === "/oauth.v2.access") {
      if (body.client_secret !== CLIENT.clientSecret) return { ok: false, error: "bad_client_secret" };
      if (body.grant_type !== "refresh_token") return issue(body.code);
      return teamOf(body.refresh_token)
        ? issue(teamOf(body.refresh_token))
        : { ok: false, error: "invalid_refresh_token" };
    }
    const token = headers.authorization.slice("Bearer ".length);
    if (!teamOf(token) || slack.expired.has(token)) return { ok: false, error: "token_expired" };
    if (url.pathname === "/chat.postMessage") slack.posts.push(`${teamOf(token)} ${body.text}`);
    return {
      ok: true,
      user_id: `UBOT${teamOf(token)}`,
      channel: body?.channel,
      ts: `${++serial}.1`,
      message: {},
      channels: [],
      messages: [],
    };
  };
  const { url } = await serve((request) => Effect.sync(() => ({ json: answer(request) })));
  const world = await openWith({ apiUrl: url, successUrl: "https://shop.test/done?from=slack" });
  const finish = ({ authorize, cookie }, team) =>
    world.visit(
      `${PUBLIC_URL}/slack/helper/callback?code=${team}&state=${authorize.searchParams.get("state")}`,
      cookie,
    );
  const linkFor = async (account) => (await world.gateway.api.createSlackInstallLink({ app: "helper", account })).url;
  const install = async (account, team) => finish(await world.begin(await linkFor(account)), team);
  return Object.assign(world, { slack, finish, install });
};

const direct = (team, text, more) => eventFrom(team, { type: "message", channel: "D0123ABCD", user: "U1", text }, more);

it("gives each workspace its own account behind one events URL, and rotates its tokens across a restart", async () => {
  const world = await rotatingSlack();
  const { slack, install, post, installed } = world;
  expect((await install("acme", "T1")).headers.get("location")).toBe("https://shop.test/done?from=slack&account=acme");
  await install("globex", "T2");
  await post(direct("T1", "one"));
  // In a shared channel the sender's workspace is not the installation's.
  await post(
    direct("T1", "two", { authorizations: [{ team_id: "T2", enterprise_id: null, is_enterprise_install: false }] }),
  );
  expect((await post(direct("T9", "nobody's"))).status).toBe(200);
  await until(() => slack.posts.toSorted()).toEqual(["T1 one", "T2 two"]);
  const forged = await fetch(`${world.gateway.url}/slack/helper/events`, {
    method: "POST",
    body: JSON.stringify(direct("T1", "x")),
  });
  expect(forged.status).toBe(401);

  slack.expired.add(`xoxe.xoxb-T1-${slack.generations.get("T1")}`);
  expect((await world.gateway.send({ account: "acme", to: "D0123ABCD", text: "renewed" })).status).toBe("sent");
  const generation = slack.generations.get("T1");
  await world.gateway.close();
  world.gateway = await world.open();
  expect((await world.gateway.send({ account: "acme", to: "D0123ABCD", text: "kept" })).status).toBe("sent");
  expect(slack.generations.get("T1")).toBe(generation);

  // A reinstallation keeps the account's own settings, and an uninstallation from before it is ignored.
  await world.gateway.admin.putAccount({
    ...(await world.gateway.admin.getAccount({ id: "acme" })).config,
    id: "acme",
    quote: "never",
  });
  await install("acme", "T1");
  await post(eventFrom("T1", { type: "app_uninstalled" }, { event_time: Math.floor(Date.now() / 1000) - 60 }));
  await post(eventFrom("T1", { type: "tokens_revoked", tokens: { oauth: ["U1"] } }));
  await post(eventFrom("T2", { type: "tokens_revoked", tokens: { bot: ["UBOTT2"] } }));
  expect(await installed()).toEqual(["acme"]);
  expect((await world.gateway.admin.getAccount({ id: "acme" })).config.quote).toBe("never");
  expect((await world.gateway.send({ account: "acme", to: "D0123ABCD", text: "again" })).status).toBe("sent");
});

it("installs only by a link that is genuine, unused, and whose key still has the account", async () => {
  const { gateway, visit, begin, finish, install, installed } = await rotatingSlack();
  const tenant = await makeTenant(gateway, ["acme"]);
  const link = async () => (await tenant("POST /v1/slack/helper/links", { account: "acme" })).body.url;
  expect((await visit(`${PUBLIC_URL}/slack/helper/install`)).status).toBe(403);
  expect((await visit((await link()).replace("link=e", "link=f"))).status).toBe(400);
  await install("globex", "T2");
  expect((await finish(await begin(await link()), "T2")).status).toBe(409);
  const used = await link();
  expect((await finish(await begin(used), "T1")).status).toBe(302);
  expect((await visit(used)).status).toBe(400);

  const begun = await begin(await link());
  await gateway.admin.revokeKey({ id: tenant.id });
  expect((await finish(begun, "T3")).status).toBe(400);
  expect(await installed()).toEqual(["acme", "globex"]);
  await expect(openWith({ account: { alowFrom: [] } })).rejects.toThrow("slackApps.helper.account.alowFrom");
});
