import * as Schema from "effect/Schema";
import { CommandSettings } from "./CommandSettings.js";
import { Notices } from "./Notices.js";
import { ProxySetting } from "./Proxy.js";
import * as Setting from "./Setting.js";

const { Choice, Flag, Id, Int, List, Text, TimeLimit, withDefault } = Setting;
const SECOND = 1000;
const MINUTE = 60 * SECOND;
const DAY = 24 * 60 * MINUTE;

const OneId = Id.pipe(
  Schema.filter(
    (id) => id !== "*" || "* is no wildcard here. To admit everyone, use `open`; in a route, leave the key out",
  ),
  Schema.filter(
    (id) =>
      !/^[-+(\d][-+()\d]*[\s;][-+()\d\s;]*$/.test(id) || "an id has no spaces or semicolons. Put commas between ids",
  ),
);

const OnUnknown = Choice("resend", "hold");
export type OnUnknown = typeof OnUnknown.Type;

/** The chat in which people approve an agent's actions and take over its conversations. */
const Staff = Schema.Struct({
  /** Left out, it is this account. */
  account: Schema.optional(Text),
  to: Id,
  threadId: Schema.optional(Id),
  /** A hand-off in which nobody has written for this long goes back to the agent. */
  idleTimeout: withDefault(TimeLimit, 60 * MINUTE),
});

/** The keys that every account has, whatever its channel. Durations are in milliseconds once decoded. */
export const AccountSettings = Schema.Struct({
  agent: withDefault(Text, "main"),
  /** Left out, HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY decide. */
  proxy: Schema.optional(ProxySetting),
  /** Left out, it is `pairing`, or `allowlist` on a personal account. */
  dm: Schema.optional(Choice("pairing", "allowlist", "open", "disabled")),
  /** Sender ids, or `role:<id>`. */
  allowFrom: withDefault(List(OneId), []),
  groups: withDefault(Choice("allowlist", "open", "disabled"), "allowlist"),
  /** With `groups: allowlist`, the groups in which everyone may speak. */
  allowGroups: withDefault(List(OneId), []),
  commands: Schema.optional(CommandSettings),
  /** Who may use the built-in commands, other than /help. Left out, it is those allowed or paired, and anyone for /new and /stop in a direct chat. */
  commandsFrom: Schema.optional(List(OneId)),
  requireMention: withDefault(Flag, true),
  recordHistory: withDefault(Flag, true),
  /** Left out, it is `allowlist`, except that what people forward in their own direct chat is shown. */
  contextVisibility: Schema.optional(Choice("allowlist", "allowlist_quote", "all")),
  allowBots: withDefault(Flag, false),
  botTurnBudget: withDefault(Int(1, 10_000), 6),
  queue: withDefault(Choice("queue", "collect", "interrupt"), "queue"),
  /** A turn waits until its sender has been quiet for this long, and answers all that they wrote. */
  debounce: Schema.optional(Setting.Duration),
  maxConcurrentTurns: withDefault(Int(1, 10_000), 1024),
  turnTimeout: withDefault(TimeLimit, 10 * MINUTE),
  questionTimeout: withDefault(TimeLimit, 60 * MINUTE),
  staff: Schema.optional(Staff),
  notices: Schema.optional(Notices),
  /** A session starts afresh when a message comes after this much quiet. Left out, it never does. */
  sessionIdleTimeout: Schema.optional(TimeLimit),
  transcriptTurns: withDefault(Int(1, 1000), 20),
  maxEventAge: withDefault(TimeLimit, DAY),
  /** Left out, the channel chooses. */
  ack: Schema.optional(Choice("after_receive_record", "after_agent_dispatch", "after_durable_send", "immediate")),
  quote: withDefault(Choice("groups", "always", "never"), "groups"),
  live: withDefault(Choice("partial", "block", "progress", "native", "off"), "partial"),
  onUnknown: withDefault(OnUnknown, "resend"),
  /** `onUnknown` for one kind of relation. */
  onUnknownFor: Schema.optional(
    Schema.Struct({
      reply: Schema.optional(OnUnknown),
      followup: Schema.optional(OnUnknown),
      broadcast: Schema.optional(OnUnknown),
      system: Schema.optional(OnUnknown),
    }),
  ),
  anchor: withDefault(Flag, false),
  pacing: withDefault(Choice("platform", "off"), "platform"),
  expiresIn: withDefault(TimeLimit, DAY),
  /** The longest that one request may be in flight. Left out, the channel chooses. */
  sendTimeout: Schema.optional(TimeLimit),
});
export type AccountSettings = typeof AccountSettings.Type;

/** The first rule whose keys all match picks the agent. */
export const RouteRule = Schema.Struct({
  account: Schema.optional(Text),
  conversation: Schema.optional(OneId),
  thread: Schema.optional(OneId),
  sender: Schema.optional(OneId),
  agent: Text,
  /** The agent hears the message, and nothing that it says is sent. */
  observeOnly: withDefault(Flag, false),
});
export type RouteRule = typeof RouteRule.Type;
