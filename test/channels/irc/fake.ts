// An IRC server for the test clock, with or without IRCv3. It records what a real one would punish or cut short.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { formatLine, parseLine } from "../../../src/channels/irc/line.js";

const IRCV3 = ["message-tags", "server-time", "account-tag", "batch", "echo-message", "labeled-response", "sasl"];

export const makeIrcServer = ({
  ircv3 = true,
  host = "bot.example",
  taken = [],
  password = "sesame",
  history = false,
} = {}) => {
  const server = {
    host,
    /** All that clients have written, with the time of each. */
    heard: [],
    messages: [],
    violations: [],
    /** With `history`: the lines that CHATHISTORY gives, two to a page. */
    log: [],
    /** What is played back on joining #room. */
    playback: [],
    /** Gives the numeric and parameters that refuse a command. */
    refuse: (_line) => undefined,
    /** Whoever holds the nickname Ada. */
    ada: { user: "ada", host: "home.example", account: undefined },
    mute: false,
    connections: 0,
    peer: undefined,
    push: (text) => Effect.suspend(() => Effect.ignore(server.peer.send(text))),
    say: (text, { from = "Ada!ada@home.example", to = "#room", tags = {} } = {}) =>
      server.push(
        formatLine({
          tags: ircv3 ? { msgid: `m${++ids}`, ...tags } : {},
          source: from,
          verb: "PRIVMSG",
          params: [to, text],
        }),
      ),
  };
  let ids = 0;

  const session = (peer) =>
    Effect.gen(function* () {
      server.peer = peer;
      server.connections++;
      const caps = new Set();
      const joined = new Set();
      let [nick, user, negotiating, welcomed, secret] = [undefined, undefined, false, false, ""];
      const mask = () => `${nick}!~${user}@${server.host}`;
      const reply = (verb, ...params) => ({ tags: {}, source: "irc.example", verb, params });
      const own = (verb, params, tags = {}) => ({ tags, source: mask(), verb, params });

      const answer = ({ verb, params: [first, second, third], tags }) => {
        if (verb === "CAP" && first === "LS") {
          negotiating = true;
          return ircv3
            ? [
                reply("CAP", "*", "LS", "*", IRCV3.slice(0, 3).join(" ")),
                reply("CAP", "*", "LS", [...IRCV3.slice(3), ...(history ? ["draft/chathistory"] : [])].join(" ")),
              ]
            : [reply("CAP", "*", "LS", "multi-prefix")];
        }
        if (verb === "CAP" && first === "REQ") {
          for (const name of second.split(" ")) caps.add(name);
          return [reply("CAP", "*", "ACK", second)];
        }
        if (verb === "CAP") negotiating = false;
        if (verb === "AUTHENTICATE") {
          if (first === "PLAIN") return [reply("AUTHENTICATE", "+")];
          secret += first === "+" ? "" : first;
          if (first.length === 400) return [];
          return [
            reply(Buffer.from(secret, "base64").toString().split("\0")[2] === password ? "903" : "904", "*", "SASL"),
          ];
        }
        if (verb === "NICK") {
          if (taken.includes(first)) return [reply("433", "*", first, "In use")];
          const change = welcomed ? [own("NICK", [first])] : [];
          nick = first;
          return change;
        }
        if (verb === "USER") user = first;
        if (verb === "PING") return [reply("PONG", "irc.example", first)];
        if (verb === "JOIN") {
          joined.add(first);
          const batch = server.playback.map((line) => ({ ...line, tags: { ...line.tags, batch: "old" } }));
          const played = batch.length
            ? [reply("BATCH", "+old", "chathistory", first), ...batch, reply("BATCH", "-old")]
            : [];
          return [own("JOIN", [first]), ...played, reply("366", nick, first, "End of names")];
        }
        if (verb === "CHATHISTORY") {
          const chatOf = ({ source, params: [to] }) => (to.startsWith("#") ? to : source.split("!")[0]);
          const after = (reference) => server.log.filter((line) => `timestamp=${line.tags.time}` > reference);
          const [type, lines] =
            first === "TARGETS"
              ? [
                  "draft/chathistory-targets",
                  [...new Set(after(second).map(chatOf))].map((name) => reply(verb, first, name)),
                ]
              : [
                  "chathistory",
                  after(third)
                    .filter((line) => chatOf(line) === second)
                    .slice(0, 2),
                ];
          const batch = lines.map((line) => ({ ...line, tags: { ...line.tags, batch: "h" } }));
          return [reply("BATCH", "+h", type, second), ...batch, reply("BATCH", "-h")];
        }
        if (verb === "WHOIS") {
          const { ada } = server;
          const end = reply("318", nick, first, "End of WHOIS");
          if (first !== "ada" || ada === undefined) return [reply("401", nick, first, "No such nick"), end];
          const account = ada.account ? [reply("330", nick, "Ada", ada.account, "is logged in as")] : [];
          return [reply("311", nick, "Ada", ada.user, ada.host, "*", "Ada"), ...account, end];
        }
        if (verb !== "PRIVMSG") return [];
        if (first.startsWith("#") && !joined.has(first)) return [reply("404", nick, first, "No outside messages")];
        if (Buffer.byteLength(`:${mask()} PRIVMSG ${first} :${second}\r\n`) > 512) server.violations.push("cut short");
        server.messages.push({ to: first, text: second, replyToId: tags["+reply"] });
        return caps.has("echo-message") ? [own(verb, [first, second], { msgid: `m${++ids}` })] : [];
      };

      const labelled = (label, lines) => {
        if (label === undefined) return lines;
        if (lines.length < 2) return [{ ...(lines[0] ?? reply("ACK")), tags: { ...lines[0]?.tags, label } }];
        const inside = lines.map((line) => ({ ...line, tags: { batch: "b", ...line.tags } }));
        return [{ ...reply("BATCH", "+b", "labeled-response"), tags: { label } }, ...inside, reply("BATCH", "-b")];
      };

      while (true) {
        const text = (yield* peer.receive).toString();
        const line = parseLine(text);
        server.heard.push({ ...line, at: yield* Clock.currentTimeMillis });
        if (text.includes("\0")) server.violations.push("a NUL");
        if (text.startsWith("@") && !caps.has("message-tags")) server.violations.push("tags that were not negotiated");
        if (server.mute) continue;
        const refusal = server.refuse(line);
        const lines = labelled(
          line.tags.label,
          refusal ? [reply(refusal[0], nick, ...refusal.slice(1))] : answer(line),
        );
        if (nick && user && !negotiating && !welcomed) {
          welcomed = true;
          lines.push(
            reply("001", nick, "Welcome"),
            reply("005", nick, "CASEMAPPING=rfc1459", "BOT=B", "CHATHISTORY=2", "are supported"),
          );
          lines.push(reply("376", nick, "End of MOTD"));
        }
        for (const each of lines) yield* peer.send(formatLine(each));
      }
    });

  return Object.assign(server, {
    transports: { tcp: () => session },
    config: { host: "irc.example", nick: "waybill", channels: ["#room"] },
  });
};
