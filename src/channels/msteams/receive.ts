import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  badBearerToken,
  type DeliveryError,
  decodeWebhookBody,
  Http,
  type HttpHeaders,
  ignoredEvent,
  isPlatformUrl,
  type MessageReceiveAdapter,
  makeJwtVerifier,
  notSent,
  parseJson,
  shortKey,
  streamDownload,
  unsealLink,
  WebhookRefused,
} from "../../sdk/index.js";
import type { TeamsConfig } from "./config.js";
import { type Connector, isServiceUrl } from "./connector.js";
import { type Files, isConsent } from "./files.js";
import { toEvent } from "./inbound.js";
import { dialogAnswer, isDialogInvoke } from "./interactions.js";

const TEAMS = "msteams";
/** The token is valid for the whole Connector, so it is sent only to attachment URLs. */
const ATTACHMENT_PATH = /\/v3\/attachments\/[\w-]+\/views\/\w+$/;

const Envelope = Schema.Struct({ serviceUrl: Schema.String, channelId: Schema.String });
const hasTenant = Schema.is(Schema.Struct({ conversation: Schema.Struct({ tenantId: Schema.String }) }));

const trimmed = (url: string): string => url.replace(/\/$/, "");

export const makeReceive = Effect.fnUntraced(function* (
  { appId, appSecret, apiUrl, keysUrl }: TeamsConfig,
  connector: Connector,
  authorized: Effect.Effect<HttpHeaders, DeliveryError>,
  files: Files,
): Effect.fn.Return<MessageReceiveAdapter, never, Http> {
  const http = yield* Http;
  const issuers = ["https://api.botframework.com"];
  const verify = yield* makeJwtVerifier({ label: "Microsoft", keysUrl, issuers, audience: appId });
  return {
    webhook: (request, receiver) =>
      Effect.gen(function* () {
        const { claims, key } = yield* verify(request);
        const { serviceUrl, channelId } = yield* decodeWebhookBody(request, Envelope);
        const service = trimmed(serviceUrl);
        if (trimmed(String(claims.serviceurl)).toLowerCase() !== service.toLowerCase()) {
          return yield* badBearerToken("was issued for another service address");
        }
        if (!(Array.isArray(key.endorsements) && key.endorsements.includes(channelId))) {
          return yield* badBearerToken("is signed by a key that is not endorsed for this channel");
        }
        const bodyKey = shortKey(request.body.toString(), 32);
        // On Web Chat and Direct Line, a sender chooses their own id.
        if (channelId !== TEAMS)
          return yield* Effect.as(receiver.accept([ignoredEvent(bodyKey, "it is not from Teams")]), {});
        if (!isServiceUrl(service, apiUrl)) {
          return yield* new WebhookRefused({
            status: 403,
            message: "The service address is not Teams's, or apiUrl's",
          });
        }
        const activity = parseJson(request.body);
        if (isConsent(activity)) return yield* Effect.as(files.onConsent(activity), {});
        const event = toEvent(activity, bodyKey, appSecret);
        if ("message" in event) yield* connector.rememberService(event.message.target.id, service);
        if ("message" in event && hasTenant(activity))
          yield* connector.rememberHome(event.message.sender.id, { service, tenant: activity.conversation.tenantId });
        const { responses } = yield* receiver.accept([event]);
        return isDialogInvoke(activity) ? { body: dialogAnswer(responses?.get(event.key)) } : {};
      }),

    download: Effect.fnUntraced(function* ({ ref }) {
      const url = yield* unsealLink(ref, appSecret);
      if (isServiceUrl(url, apiUrl) && ATTACHMENT_PATH.test(new URL(url).pathname))
        return yield* streamDownload(http, { url, headers: yield* authorized });
      if (isPlatformUrl(url, apiUrl, ["sharepoint.com"])) return yield* streamDownload(http, { url });
      return yield* notSent("permission", "The attachment is not hosted by Teams or SharePoint");
    }),
  };
});
