// Presses, selections, modal submissions and slash commands. Each must be answered within three seconds.
import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ChannelMessage,
  type CommandInfo,
  clip,
  type DeliveryError,
  escapeMarkdown,
  type InboundEvent,
  type InteractionResponse,
  ignoredEvent,
  type MessageTarget,
  type Press,
  path,
  sealLink,
} from "../../sdk/index.js";
import { type Rest, WithId } from "./api.js";
import { dataIn, modalOf } from "./cards.js";
import { actorOf } from "./inbound.js";
import { allowedMentions } from "./markdown.js";
import { Member, User } from "./payloads.js";
import { MAX_TEXT_LENGTH } from "./render.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);
const Values = optional(Schema.Array(Schema.String));

const [COMMAND, COMPONENT, MODAL_SUBMIT] = [2, 3, 5] as const;
const [REPLY, DEFERRED_UPDATE, MODAL] = [4, 6, 9];
const [CHAT_INPUT, STRING_OPTION] = [1, 3];
export const EPHEMERAL = 1 << 6;

const Input = Struct({ custom_id: Text, value: optional(Schema.NullOr(Schema.String)), values: Values });

/** A subcommand holds the options that follow it. */
interface CommandOption {
  readonly name: string;
  readonly value?: unknown;
  readonly options?: ReadonlyArray<CommandOption>;
}
const CommandOption: Schema.Schema<CommandOption> = Struct({
  name: Schema.String,
  value: optional(Schema.Unknown),
  options: optional(Schema.Array(Schema.suspend(() => CommandOption))),
});

export const Interaction = Struct({
  id: Schema.String,
  type: Schema.Literal(COMMAND, COMPONENT, MODAL_SUBMIT),
  token: Schema.String,
  application_id: Text,
  channel_id: Schema.String,
  guild_id: Text,
  member: optional(Member),
  user: optional(User),
  message: optional(Struct({ id: Schema.String })),
  data: Struct({
    name: Text,
    options: optional(Schema.Array(CommandOption)),
    custom_id: Text,
    values: Values,
    components: optional(
      Schema.Array(Struct({ component: optional(Input), components: optional(Schema.Array(Input)) })),
    ),
  }),
});
export type Interaction = typeof Interaction.Type;

/** An interaction's `replyContext`. `webhook` is its follow-up route, encrypted because it holds a token. */
const FollowUp = Struct({ webhook: Schema.String, at: Schema.Number });
const isFollowUp = Schema.is(FollowUp);

/** Discord hides a message from others only in answer to that person's own interaction. */
export const followUpFor = ({ relation, privateTo }: ChannelMessage): typeof FollowUp.Type | undefined =>
  relation?.kind === "reply" && relation.senderId === privateTo && isFollowUp(relation.context)
    ? relation.context
    : undefined;

const argumentsOf = (options: ReadonlyArray<CommandOption> = []): ReadonlyArray<string> =>
  options.flatMap(({ name, value, options: inner }) =>
    value === undefined ? [name, ...argumentsOf(inner)] : [String(value)],
  );

const commandText = ({ data }: Interaction): string => [`/${data.name}`, ...argumentsOf(data.options)].join(" ");

const pressOf = ({ type, data, message }: Interaction): Press => {
  const token = data.values?.[0] ?? dataIn(data.custom_id ?? "");
  if (type !== MODAL_SUBMIT) return { token, messageId: message?.id };
  const inputs = (data.components ?? []).flatMap(({ component, components = [] }) => component ?? components);
  const values = inputs.map(({ custom_id = "", value, values }) => [custom_id, value ?? values?.[0] ?? ""]);
  return { token, messageId: message?.id, values: Object.fromEntries(values) };
};

export const fromInteraction = (
  interaction: Interaction,
  target: MessageTarget,
  about: { readonly self: string; readonly now: number; readonly secret: Redacted.Redacted<string> },
): InboundEvent => {
  const { id, type, member, message, application_id: application = about.self, token } = interaction;
  const user = member?.user ?? interaction.user;
  if (user === undefined) return ignoredEvent(id, "an interaction with no sender");
  const common = {
    id: message?.id ?? id,
    target,
    sender: actorOf(user, about.self, member),
    replyContext: { webhook: sealLink(path`/webhooks/${application}/${token}`, about.secret), at: about.now },
  };
  if (type === COMMAND) return { kind: "command", key: id, message: { ...common, text: commandText(interaction) } };
  const press = pressOf(interaction);
  return { kind: "interaction", key: id, message: { ...common, text: press.token, press } };
};

/** A command is echoed to its sender alone. Its answer is an ordinary message, which needs no token and so cannot expire. */
export const acknowledge = (
  rest: Rest,
  interaction: Interaction,
  { form, notice }: InteractionResponse = {},
): Effect.Effect<unknown, DeliveryError> => {
  const words = notice ?? (interaction.type === COMMAND ? commandText(interaction) : undefined);
  const content = words && clip(escapeMarkdown(words), MAX_TEXT_LENGTH);
  const json = form
    ? { type: MODAL, data: modalOf(form) }
    : content
      ? { type: REPLY, data: { content, flags: EPHEMERAL, allowed_mentions: allowedMentions(undefined) } }
      : { type: DEFERRED_UPDATE };
  const route = path`/interactions/${interaction.id}/${interaction.token}/callback`;
  return rest.call({ method: "POST", path: route, body: { json } }, Schema.Unknown);
};

/** Replaces all of the application's global commands. */
export const registerCommands =
  (rest: Rest) =>
  (commands: ReadonlyArray<CommandInfo>): Effect.Effect<void, DeliveryError> => {
    const options = [{ type: STRING_OPTION, name: "text", description: "…", required: false }];
    const json = commands.map(({ name, description }) => ({ type: CHAT_INPUT, name, description, options }));
    return Effect.flatMap(rest.call({ method: "GET", path: "/applications/@me" }, WithId), ({ id }) =>
      rest.call({ method: "PUT", path: path`/applications/${id}/commands`, body: { json } }, Schema.Unknown),
    );
  };
