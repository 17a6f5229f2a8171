// Compiles only if every field that a channel reads is in the types of the platform's own package. fields.test.ts runs it.
import type { chat_v1 } from "@googleapis/chat";
import type { webhook } from "@line/bot-sdk";
import type { Post as MattermostPost, PostList as MattermostPostList } from "@mattermost/types/posts";
import type { Reaction as MattermostReaction } from "@mattermost/types/reactions";
import type { Activity as TeamsActivity } from "@microsoft/teams.api";
import type { PostEssay } from "@tloncorp/api";
import type { EventSubChannelChatMessageDeleteEventData } from "../../node_modules/@twurple/eventsub-base/lib/events/EventSubChannelChatMessageDeleteEvent.external.js";
import type { EventSubChannelChatMessageEventData } from "../../node_modules/@twurple/eventsub-base/lib/events/EventSubChannelChatMessageEvent.external.js";
import type { EventSubUserWhisperMessageEventData } from "../../node_modules/@twurple/eventsub-base/lib/events/EventSubUserWhisperMessageEvent.external.js";
import type * as GoogleChat from "../../src/channels/googlechat/inbound.js";
import type * as Line from "../../src/channels/line/inbound.js";
import type { PostList } from "../../src/channels/mattermost/api.js";
import type * as Mattermost from "../../src/channels/mattermost/inbound.js";
import type * as Teams from "../../src/channels/msteams/inbound.js";
import type * as Tlon from "../../src/channels/tlon/posts.js";
import type * as Twitch from "../../src/channels/twitch/inbound.js";

type Item<T> = T extends ReadonlyArray<infer Element> ? Element : T;
type Objects<T> = Extract<Item<NonNullable<T>>, object>;
type KeysOf<T> = T extends unknown ? keyof T : never;
type At<T, Key> = T extends unknown ? (Key extends keyof T ? T[Key] : never) : never;

/** The paths of our fields that no member of their type has. Nothing is checked below a field that they leave open. */
type Unlisted<Ours, Theirs, Path extends string = ""> = unknown extends Theirs
  ? never
  : string extends KeysOf<Objects<Theirs>> | KeysOf<Objects<Ours>>
    ? never
    : {
        [Key in KeysOf<Objects<Ours>> & string]: Key extends KeysOf<Objects<Theirs>>
          ? Unlisted<At<Objects<Ours>, Key>, At<Objects<Theirs>, Key>, `${Path}${Key}.`>
          : `${Path}${Key}`;
      }[KeysOf<Objects<Ours>> & string];

/** Its keys must be exactly the unlisted fields, and each value says why that field is read anyway. */
type Exceptions<Ours extends { Encoded: unknown }, Theirs> = [Unlisted<Ours["Encoded"], Theirs>] extends [never]
  ? Record<string, never>
  : Record<Unlisted<Ours["Encoded"], Theirs>, string>;

export const misspeltField: Exceptions<
  { Encoded: { whisper?: { txet?: string } } },
  EventSubUserWhisperMessageEventData
> = {
  "whisper.txet": "Shows that this check can fail",
};

const ADD_ON = "Read only to recognise the events of a Workspace add-on";
const EMAIL = "Interaction events carry it, although the API's User does not";

export const googleChat: Exceptions<typeof GoogleChat.Event, chat_v1.Schema$DeprecatedEvent> = {
  chat: ADD_ON,
  commonEventObject: ADD_ON,
  "user.email": EMAIL,
  "message.sender.email": EMAIL,
  "message.annotations.userMention.user.email": EMAIL,
  "message.quotedMessageMetadata.quotedMessageSnapshot.annotations.userMention.user.email": EMAIL,
};
export const line: Exceptions<typeof Line.Event, webhook.Event> = {};
export const mattermostPost: Exceptions<typeof Mattermost.Post, MattermostPost> = {};
export const mattermostPostList: Exceptions<typeof PostList, MattermostPostList> = {};
export const mattermostReaction: Exceptions<typeof Mattermost.Reaction, MattermostReaction> = {};
export const teams: Exceptions<typeof Teams.Activity, TeamsActivity> = {};
export const tlon: Exceptions<typeof Tlon.Essay, PostEssay> = {};
export const twitchMessage: Exceptions<typeof Twitch.ChatMessage, EventSubChannelChatMessageEventData> = {};
export const twitchDeletion: Exceptions<typeof Twitch.Deletion, EventSubChannelChatMessageDeleteEventData> = {};
export const twitchWhisper: Exceptions<typeof Twitch.Whisper, EventSubUserWhisperMessageEventData> = {};
