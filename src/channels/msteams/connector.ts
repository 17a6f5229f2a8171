// The Bot Connector. Each conversation is served from its own region's address, which Teams names in every activity.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  isPlatformUrl,
  type KeyValues,
  type MessageTarget,
  memoizeByKey,
  notSent,
  path,
  type StoreError,
} from "../../sdk/index.js";
import { MULTI_TENANT, type TeamsConfig } from "./config.js";
import { conversationOf, userIn } from "./target.js";

/** Anyone can register a name under trafficmanager.net, so only this host is trusted. */
const SERVICE_DOMAINS = ["smba.trafficmanager.net", "teams.microsoft.com"];

/** Whether the bot's token may be sent there. */
export const isServiceUrl = (url: string, apiUrl: string): boolean => isPlatformUrl(url, apiUrl, SERVICE_DOMAINS);

const Resource = Schema.UndefinedOr(Schema.Struct({ id: Schema.optional(Schema.String) }));

const Home = Schema.Struct({ service: Schema.String, tenant: Schema.String });
type Home = typeof Home.Type;

export interface Connector {
  /** The conversation's id. A person's direct chat is opened on first use. */
  readonly conversationOf: (target: MessageTarget) => Effect.Effect<string, DeliveryError>;
  /** A multi-tenant bot can open a direct chat only if it knows the person's tenant. */
  readonly rememberHome: (userId: string, home: Home) => Effect.Effect<void, StoreError>;
  /** Gives the new activity's id. */
  readonly post: (target: MessageTarget, activity: object) => Effect.Effect<string | undefined, DeliveryError>;
  readonly put: (target: MessageTarget, id: string | undefined, activity: object) => Effect.Effect<void, DeliveryError>;
  readonly remove: (target: MessageTarget, id: string | undefined) => Effect.Effect<void, DeliveryError>;
  readonly react: (target: MessageTarget, id: string, reaction: string) => Effect.Effect<void, DeliveryError>;
  readonly rememberService: (conversationId: string, serviceUrl: string) => Effect.Effect<void, StoreError>;
}

/** `api` has no base address. */
export const makeConnector = (
  api: ApiClient,
  { apiUrl, appId, tenantId }: TeamsConfig,
  state: KeyValues,
): Connector => {
  const serviceOf = (id: string): Effect.Effect<string | undefined, StoreError> =>
    state.get(`service:${id}`, Schema.String);

  const unreadable = (): DeliveryError => notSent("transient", "The conversation's service address could not be read");
  const trusted = (stored: string | undefined): string =>
    stored !== undefined && isServiceUrl(stored, apiUrl) ? stored : apiUrl;

  const openDirect = memoizeByKey(
    Effect.fnUntraced(function* (user) {
      const home = yield* Effect.mapError(state.get(`home:${user}`, Home), unreadable);
      const tenant = home?.tenant ?? tenantId;
      if (tenant === MULTI_TENANT)
        return yield* notSent(
          "not_found",
          "This person's tenant is not known: set tenantId, or have them write to the bot first",
          { missing: "conversation" },
        );
      const service = trusted(home?.service);
      const json = {
        isGroup: false,
        bot: { id: `28:${appId}` },
        members: [{ id: user }],
        tenantId: tenant,
        channelData: { tenant: { id: tenant } },
      };
      const opened = api(
        { method: "POST", path: `${service}/v3/conversations`, body: { json } },
        Schema.Struct({ id: Schema.String }),
      );
      return { service, id: (yield* Effect.mapError(opened, beforeSend)).id };
    }),
  );

  const locate = (
    target: MessageTarget,
  ): Effect.Effect<{ readonly service: string; readonly id: string }, DeliveryError> => {
    const user = userIn(target.id);
    return user
      ? openDirect(user)
      : Effect.mapBoth(serviceOf(target.id), {
          onFailure: unreadable,
          onSuccess: (stored) => ({ service: trusted(stored), id: conversationOf(target) }),
        });
  };

  const storeHome = memoizeByKey((entry) => {
    const [user, home] = JSON.parse(entry) as [string, Home];
    return Effect.flatMap(state.get(`home:${user}`, Home), (known) =>
      known?.tenant === home.tenant && known.service === home.service ? Effect.void : state.set(`home:${user}`, home),
    );
  });

  const call = (
    method: "POST" | "PUT" | "DELETE",
    target: MessageTarget,
    suffix: string,
    activity?: object,
  ): Effect.Effect<typeof Resource.Type, DeliveryError> =>
    Effect.flatMap(locate(target), ({ service, id }) => {
      // With a `holderId`, the conversation is one person's private exchange with the bot inside a shared chat.
      const { holderId } = target;
      const targeted = holderId !== undefined && method === "POST" && { recipient: { id: holderId, isTargeted: true } };
      const body = activity && { json: { ...activity, ...targeted, conversation: { id } } };
      const query = holderId === undefined ? undefined : { isTargetedActivity: true };
      return api({ method, path: service + path`/v3/conversations/${id}/activities` + suffix, query, body }, Resource);
    });

  return {
    conversationOf: (target) => Effect.map(locate(target), ({ id }) => id),
    rememberHome: (user, home) => (tenantId === MULTI_TENANT ? storeHome(JSON.stringify([user, home])) : Effect.void),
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
