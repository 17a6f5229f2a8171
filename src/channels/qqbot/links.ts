import type * as Redacted from "effect/Redacted";
import { sealLink } from "../../sdk/index.js";

/** An attachment's `ref`. QQ leaves the scheme out of some links. */
export const sealedLinkTo = (url: string, secret: Redacted.Redacted<string>): string =>
  sealLink(url.replace(/^(?!https?:)(\/\/)?/, "https://"), secret);
