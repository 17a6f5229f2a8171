import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, type DeliveryFailure, maybeSent, notSent } from "../../../sdk/index.js";

type Meaning = readonly [
  DeliveryFailure["kind"],
  string,
  Pick<DeliveryFailure, "retryAfterMs" | "scope" | "missing" | "blocked">?,
];

const wholeAccount = (retryAfterMs: number): Meaning[2] => ({ retryAfterMs, scope: "account" });

const WINDOW_CLOSED =
  "more than 24 hours have passed since this person last wrote. Only a template reaches them: see the template key";

// Our own wording, because Meta's details can quote a parameter, and so the message.
const CODES: ReadonlyArray<readonly [ReadonlyArray<number>, ...Meaning]> = [
  [[0, 190], "auth", "the access token is wrong or has expired. Use a system user's permanent token"],
  [[33, 133010], "auth", "the phone number is deleted or not registered"],
  [[4, 80007], "rate_limit", "too many calls", wholeAccount(60_000)],
  [[130429], "rate_limit", "too many messages a second", wholeAccount(1000)],
  [[131048], "rate_limit", "sending is limited, as too many messages were reported", wholeAccount(10 * 60_000)],
  [[131056], "rate_limit", "too many messages to this person", { retryAfterMs: 6000 }],
  [[131047], "permission", WINDOW_CLOSED],
  [[3, 10, 131005], "permission", "the token lacks the whatsapp_business_messaging permission"],
  [[368, 131031], "permission", "the business account is restricted"],
  [[131030], "permission", "the recipient is not on the test number's list"],
  [[131042], "permission", "the business account has a problem with payment"],
  [[130472, 131049, 131050], "permission", "Meta or the recipient declined this kind of message", { blocked: true }],
  [[131026], "not_found", "the recipient is not on WhatsApp, or cannot be reached", { missing: "conversation" }],
  [[100, 131008, 131009, 131051], "invalid_payload", "a parameter is missing or invalid"],
  [[131052, 131053], "invalid_payload", "the file could not be fetched, or its type is not supported"],
  [[132000, 132001, 132012, 132015, 132016], "permission", "the template must be approved and have one variable"],
  [[131016, 131057, 133004], "transient", "the service is unavailable for now"],
];

/** Meta's internal errors, which do not say whether the message was sent. */
const UNEXPLAINED = [1, 2, 131000];

/** What a code means, when the message is known not to have been delivered. */
export const refusal = (code: number, retryAfterMs?: number): DeliveryError => {
  const other: Meaning = [code >= 200 && code < 300 ? "permission" : "unknown", "see Meta's list of error codes"];
  const [, kind, words, details] = CODES.find(([codes]) => codes.includes(code)) ?? [[], ...other];
  return notSent(kind, `WhatsApp error ${code}: ${words}`, {
    ...details,
    retryAfterMs: retryAfterMs ?? details?.retryAfterMs,
  });
};

const isError = Schema.is(Schema.Struct({ error: Schema.Struct({ code: Schema.Number }) }));

export const classify = ({ status, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  if (!isError(json)) return undefined;
  const { code } = json.error;
  const failure = refusal(code, retryAfterMs);
  if (UNEXPLAINED.includes(code)) return maybeSent(`WhatsApp error ${code}: a fault at Meta`);
  return failure.kind === "unknown" && (status >= 500 || status === 429) ? undefined : failure;
};
