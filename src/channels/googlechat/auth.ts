// Proving who we are to Google, and checking that a request is Google Chat's.
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import {
  badBearerToken,
  type DeliveryError,
  type Http,
  type JwtVerifier,
  makeJwtVerifier,
  makeOAuthToken,
  signJwt,
  type TokenCache,
  WebhookRefused,
} from "../../sdk/index.js";
import { type GoogleChatConfig, isProjectNumber, readPrivateKey } from "./config.js";

const CHAT = "chat@system.gserviceaccount.com";

const FOR_ADD_ONS =
  "If the app is a Workspace add-on, set audience to its endpoint's URL and addOnProject to the project number";

export const makeToken = ({
  clientEmail,
  privateKey,
  tokenUrl,
}: GoogleChatConfig): Effect.Effect<TokenCache<DeliveryError>, never, Http | Scope.Scope> => {
  const claims = { iss: clientEmail, aud: tokenUrl, scope: "https://www.googleapis.com/auth/chat.bot" };
  return makeOAuthToken({
    label: "Google",
    tokenUrl,
    grant: Effect.map(signJwt(claims, readPrivateKey(privateKey)), (assertion) => ({
      grant_type: "urn:ietf:params:oauth:grant-type:jwt-bearer",
      assertion,
    })),
    remedy: "Check clientEmail, privateKey and this machine's clock.",
  });
};

export const makeVerifier = ({
  audience,
  addOnProject,
  keysUrl,
}: GoogleChatConfig): Effect.Effect<JwtVerifier, never, Http> => {
  const common = { label: "Google", audience };
  if (isProjectNumber(audience)) {
    const chatKeys = `https://www.googleapis.com/service_accounts/v1/jwk/${CHAT}`;
    return Effect.map(
      makeJwtVerifier({ ...common, issuers: [CHAT], keysUrl: keysUrl ?? chatKeys }),
      (verify): JwtVerifier =>
        (request) =>
          Effect.catchTag(
            verify(request),
            "WebhookRefused",
            ({ status, message }) => new WebhookRefused({ status, message: `${message}. ${FOR_ADD_ONS}` }),
          ),
    );
  }
  // Google gives anyone an ID token for any audience, so only its verified address proves the sender.
  const sender = addOnProject ? `service-${addOnProject}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com` : CHAT;
  return Effect.map(
    makeJwtVerifier({
      ...common,
      issuers: ["https://accounts.google.com", "accounts.google.com"],
      keysUrl: keysUrl ?? "https://www.googleapis.com/oauth2/v3/certs",
    }),
    (verify): JwtVerifier =>
      (request) =>
        Effect.filterOrFail(
          verify(request),
          ({ claims }) => claims.email === sender && claims.email_verified === true,
          () => badBearerToken("is not this Chat app's. For a Workspace add-on, check addOnProject"),
        ),
  );
};
