// Zalo Web's HTTP side, as the real zca-js expects it. The socket is played in process unless `socketUrl` is given.
import { createCipheriv, createDecipheriv, createHash } from "node:crypto";
import { EventEmitter } from "node:events";
import * as Effect from "effect/Effect";
import { GroupMessage, UserMessage, Zalo } from "zca-js";
import { makeZaloPersonal } from "../../../src/channels/zalo-personal/channel.js";
import { pausable } from "../../support/pausable.js";

export const ME = "6210000000000000001";
const ADA = "6210000000000000002";
const KEY = Buffer.alloc(32, 5);
const IV = Buffer.alloc(16);

const through = (cipher, data) => Buffer.concat([cipher.update(data), cipher.final()]);
const seal = (value, key = KEY) =>
  through(createCipheriv("aes-256-cbc", key, IV), JSON.stringify(value)).toString("base64");
const unseal = (text) => JSON.parse(through(createDecipheriv("aes-256-cbc", KEY, IV), Buffer.from(text, "base64")));
const plain = (data, headers = {}) => ({ headers, json: { error_code: 0, data } });
const sealed = (data) => plain(seal({ error_code: 0, data }));

/** The key of a login's answer is woven from two of its parameters. */
const loginKey = (query) => {
  const every = (text, parity) => [...text].filter((_, index) => index % 2 === parity);
  const hash = createHash("md5").update(query.get("zcid_ext")).digest("hex").toUpperCase();
  const id = query.get("zcid");
  return Buffer.from(
    [...every(hash, 0).slice(0, 8), ...every(id, 0).slice(0, 12), ...every(id, 1).reverse().slice(0, 12)].join(""),
  );
};

const SERVICES =
  "aext alias auto_reply catalog chat conversation file friend friend_board group group_board group_poll label profile quick_message reaction sticker zimsg".split(
    " ",
  );
const SETTINGS = {
  features: {
    sharefile: { max_file: 10, max_size_share_file_v3: 100, chunk_size_file: 1 << 20, restricted_ext_file: ["exe"] },
    socket: { retries: {}, ping_interval: 180_000 },
  },
};

export const makeZaloWeb = (now, { scanned = true, socketUrl = undefined } = {}) => {
  const scan = Effect.unsafeMakeLatch(scanned);
  const messages = [];
  const scripted = [];
  const violations = [];
  const counts = { typing: 0, scans: 0, session: 1 };
  const uploadDelays = [];
  const socket = pausable();
  let listening = null;

  const asEvent = (data) => new (data.inGroup ? GroupMessage : UserMessage)(ME, { ...data });
  const add = (fields) => {
    const msgId = String(7_000_000_000_000 + messages.length);
    messages.push({
      msgId,
      cliMsgId: "1",
      msgType: "webchat",
      uidFrom: ADA,
      idTo: "0",
      dName: "Ada",
      ts: String(now()),
      ttl: 0,
      ...fields,
    });
    listening?.emit("message", asEvent(messages.at(-1)));
    return messages.at(-1);
  };
  const post = (params) => {
    if (params.message?.length > 2000) violations.push("the text is too long");
    if (params.photoId && !(params.width > 0)) violations.push("a photo needs its size");
    const content = params.photoId
      ? { msgType: "chat.photo", content: { href: params.rawUrl } }
      : { content: params.message };
    return sealed({
      msgId: Number(
        add({ ...content, uidFrom: "0", idTo: params.toid ?? params.grid, inGroup: "grid" in params, params }).msgId,
      ),
    });
  };

  const http = ({ url: { host, pathname, searchParams: query }, headers, body }) =>
    Effect.gen(function* () {
      const step = pathname.split("/").at(-1);
      if (host.endsWith(".flchat.vn")) return { body: "the file" };
      if (!host.endsWith("zalo.me")) violations.push(`a request to ${host}`);
      if (step === "account") return { body: '<script src="https://stc-zlogin.zdn.vn/main-5.6.1.js">' };
      if (step === "generate") return plain({ code: "c", image: `data:image/png;base64,${btoa("the code")}` });
      if (step === "waiting-scan") yield* scan.await;
      if (step === "checksession") {
        counts.scans++;
        const rest = "Domain=zalo.me; Path=/; Expires=Wed, 18 Mar 2099 00:00:00 GMT";
        return plain({}, { "set-cookie": `zpsid=1; ${rest}, zpw_sek=session${counts.session}; ${rest}` });
      }
      if (host === "id.zalo.me" || step === "userinfo") return plain({ logged: true, info: {} });
      if (!headers.cookie?.includes(`zpw_sek=session${counts.session}`))
        return { json: { error_code: 102, data: null } };
      if (step === "getServerInfo") return plain({ settings: SETTINGS, extra_ver: {} });
      if (step === "getLoginInfo") {
        const services = Object.fromEntries(SERVICES.map((name) => [name, ["https://api.chat.zalo.me"]]));
        const data = {
          uid: ME,
          zpw_enk: KEY.toString("base64"),
          zpw_service_map_v3: services,
          zpw_ws: [socketUrl ?? "wss://unused.test"],
        };
        return plain(seal({ data }, loginKey(query)));
      }
      if (step === "keepalive") return plain({});
      if (step === "typing") return sealed({ status: counts.typing++ });
      if (step === "upload" && uploadDelays.length > 0) yield* Effect.sleep(uploadDelays.shift());
      if (step === "upload") return sealed({ photoId: "1", normalUrl: "https://f1.zdn.vn/1.png", finished: 1 });
      const script = scripted.shift();
      if (script === "reset") post(unseal(body.params));
      return script ?? post(unseal(body.params));
    });

  const inProcess = (api) => {
    const listener = Object.assign(new EventEmitter(), {
      ws: socket,
      start: () => {
        listening = listener;
        listener.emit("cipher_key");
      },
      stop: () => {
        if (listening === listener) listening = null;
      },
      requestOldMessages: (type) =>
        listener.emit(
          "old_messages",
          messages
            .slice(-20)
            .map(asEvent)
            .filter((event) => event.type === type),
        ),
    });
    return socketUrl ? api : Object.assign(api, { listener });
  };
  class Client extends Zalo {
    loginCookie = async (...args) => inProcess(await super.loginCookie(...args));
  }

  return {
    transports: { http },
    channel: makeZaloPersonal(async () => ({ Zalo: Client })),
    config: {},
    to: ADA,
    counts,
    socket,
    add,
    uploadDelays,
    scan: scan.open,
    close: (code) => listening.emit("closed", code),
    answerNext: (answer) => scripted.push(answer),
    say: (content) => Effect.sync(() => void add({ content })),
    visible: () =>
      messages
        .filter(({ params }) => params)
        .map(({ params }) => ({
          text: params.message ?? "",
          hasFile: "photoId" in params,
          replyToId: params.qmsgId,
          params,
        })),
    typing: () => counts.typing,
    violations: () => violations,
  };
};
