export const MAX_JSON_BODY_BYTES = 2 * 1024 * 1024;
export const MAX_MESSAGE_LENGTH = 500_000;
export const MAX_ATTACHMENT_BYTES = 100 * 1024 * 1024;
/** Account names, targets, thread ids and idempotency keys. */
export const MAX_ID_LENGTH = 512;
export const DEFAULT_RETENTION_MS: number = 14 * 24 * 60 * 60_000;
export const MAX_FALLBACKS = 5;
