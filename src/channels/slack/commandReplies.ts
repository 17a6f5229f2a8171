// A slash command can be used in a conversation that the bot is not in. Its answer then goes to the command's response URL.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type Http,
  isPlatformUrl,
  makeApiClient,
  type OutboundPart,
  type PartReceipt,
  unsealLink,
} from "../../sdk/index.js";
import type { SlackConfig } from "./config.js";
import { contentOf } from "./render.js";

const hasResponseUrl = Schema.is(Schema.Struct({ responseUrl: Schema.String }));

export const responseUrlOf = ({ message: { relation } }: OutboundPart): string | undefined =>
  relation && "context" in relation && hasResponseUrl(relation.context) ? relation.context.responseUrl : undefined;

/** Handles the refusal of a part: it sends the part another way if it answers a command, and otherwise fails again. */
export type OrRespond = (part: OutboundPart, refusal: DeliveryError) => Effect.Effect<PartReceipt, DeliveryError>;

export const makeOrRespond = ({ token, apiUrl }: SlackConfig): Effect.Effect<OrRespond, never, Http> =>
  Effect.map(makeApiClient({ label: "Slack", baseUrl: "" }), (client) =>
    Effect.fnUntraced(function* (part, refusal) {
      const sealed = responseUrlOf(part);
      const isOutside = refusal.missing === "conversation" || refusal.message.includes("not_in_channel");
      if (sealed === undefined || !isOutside || part.kind === "preview") return yield* refusal;
      const url = yield* unsealLink(sealed, token);
      if (!isPlatformUrl(url, apiUrl, ["slack.com", "slack-gov.com"])) return yield* refusal;
      // A direct chat that the bot is not in is with someone else, who must not see the answer.
      const isPublic = part.message.privateTo === undefined && part.target.kind !== "direct";
      const json = { ...contentOf(part), response_type: isPublic ? "in_channel" : "ephemeral" };
      yield* client({ method: "POST", path: url, body: { json } }, Schema.Unknown);
      return {};
    }),
  );
