/** A name is part of a webhook's address and of a folder's path. */
export const ACCOUNT_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.@+-]{0,63}$/u;
export const ACCOUNT_NAME_EXPECTED = "expected a name of up to 64 letters, digits, _ or -";
