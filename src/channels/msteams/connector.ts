// The Bot Connector. Each conversation is served from its own region's address, which Teams names in every activity.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type DeliveryError,
  isPlatformUrl,
  type KeyValues,
  type MessageTarget,
  notSent,
  path,
  type StoreError,
} from "../../sdk/index.js";
import { conversationOf } from "./target.js";

/** Anyone can register a name under trafficmanager.net, so only this host is trusted. */
const SERVICE_DOMAINS = ["smba.trafficmanager.net", "teams.microsoft.com"];

/** Whether the bot's token may be sent there. */
export const isServiceUrl = (url: string, apiUrl: string): boolean => isPlatformUrl(url, apiUrl, SERVICE_DOMAINS);

const Resource = Schema.UndefinedOr(Schema.Struct({ id: Schema.optional(Schema.String) }));

export interface Connector {
  /** Gives the new activity's id. */
  readonly post: (target: MessageTarget, activity: object) => Effect.Effect<string | undefined, DeliveryError>;
  readonly put: (target: MessageTarget, id: string | undefined, activity: object) => Effect.Effect<void, DeliveryError>;
  readonly remove: (target: MessageTarget, id: string | undefined) => Effect.Effect<void, DeliveryError>;
  readonly react: (target: MessageTarget, id: string, reaction: string) => Effect.Effect<void, DeliveryError>;
  readonly rememberService: (conversationId: string, serviceUrl: string) => Effect.Effect<void, StoreError>;
}

/** `api` has no base address. */
export const makeConnector = (api: ApiClient, apiUrl: string, state: KeyValues): Connector => {
  const serviceOf = (id: string): Effect.Effect<string | undefined, StoreError> =>
    state.get(`service:${id}`, Schema.String);

  const call = (
    method: "POST" | "PUT" | "DELETE",
    target: MessageTarget,
    suffix: string,
    activity?: object,
  ): Effect.Effect<typeof Resource.Type, DeliveryError> =>
    serviceOf(target.id).pipe(
      Effect.mapError(() => notSent("transient", "The conversation's service address could not be read")),
      Effect.flatMap((stored) => {
        const service = stored !== undefined && isServiceUrl(stored, apiUrl) ? stored : apiUrl;
        const id = conversationOf(target);
        const body = activity && { json: { ...activity, conversation: { id } } };
        return api({ method, path: service + path`/v3/conversations/${id}/activities` + suffix, body }, Resource);
      }),
    );

  return {
    post: (target, activity) => Effect.map(call("POST", target, "", activity), (created) => created?.id),
    put: (target, id = "", activity) => call("PUT", target, path`/${id}`, { ...activity, id }),
    remove: (target, id = "") => call("DELETE", target, path`/${id}`),
    react: (target, id, reaction) => call("PUT", target, path`/${id}/reactions/${reaction}`),
    rememberService: (id, serviceUrl) =>
      Effect.flatMap(serviceOf(id), (stored) =>
        stored === serviceUrl ? Effect.void : state.set(`service:${id}`, serviceUrl),
      ),
  };
};
