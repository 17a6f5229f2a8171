import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { AnyChannel } from "../../services/ports/Channel.js";
import type { BuiltInChannels } from "./Channels.js";

/** A required key may be `undefined`, as `process.env.TOKEN` is to the compiler. A missing value is refused at start. */
type OrUndefined<Keys> = { readonly [Key in keyof Keys]: Keys[Key] | undefined };

type KeysOf<Id extends keyof BuiltInChannels> = Awaited<
  ReturnType<BuiltInChannels[Id]>
>["default"]["config"]["Encoded"];

type BuiltInAccount = {
  readonly [Id in keyof BuiltInChannels]: { readonly channel: Id } & OrUndefined<KeysOf<Id>>;
}[keyof BuiltInChannels];

/** A file, or a package whose name no misspelt built-in channel could have. Import any other, and give it as itself. */
type ChannelModule = `${string}/${string}` | `${string}waybill${string}`;

type OtherAccount = { readonly channel: AnyChannel | ChannelModule } & Readonly<Record<string, unknown>>;

/** An account's keys as a config file has them. In code, `channel` may also be a channel itself. */
export type AccountInput = (BuiltInAccount | OtherAccount) & typeof AccountSettings.Encoded;
