import * as Schema from "effect/Schema";

export const GatewayFailureCode = Schema.Literal("agent_failed_before_reply", "missing_api_key", "model_login_expired");
export type GatewayFailureCode = typeof GatewayFailureCode.Type;

/** Who made a message. The source tag is OpenClaw's, so that gateways of either kind can share a room. */
export const MessageOrigin = Schema.Union(
  Schema.Struct({
    source: Schema.Literal("openclaw"),
    schemaVersion: Schema.Literal(1),
    kind: Schema.Literal("gateway_failure"),
    code: GatewayFailureCode,
    echoPolicy: Schema.Literal("drop_bot_room_echo"),
  }),
  Schema.Struct({ source: Schema.Literal("user", "external_bot", "platform", "unknown") }),
);
export type MessageOrigin = typeof MessageOrigin.Type;

export const gatewayFailureOrigin = (code: GatewayFailureCode): MessageOrigin => ({
  source: "openclaw",
  schemaVersion: 1,
  kind: "gateway_failure",
  code,
  echoPolicy: "drop_bot_room_echo",
});

/**
 * A failure notice that a bot posted in a room must not become another bot's prompt. Only the origin tag decides, never
 * the text.
 */
export const shouldDropOpenClawEcho = (facts: {
  readonly origin?: MessageOrigin;
  readonly isBotAuthor: boolean;
  readonly isRoomish: boolean;
}): boolean => facts.isBotAuthor && facts.isRoomish && facts.origin?.source === "openclaw";
