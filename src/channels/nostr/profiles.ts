// People's names, from their profiles (kind 0).
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { verifyEvent } from "nostr-tools/pure";
import { clip, lenient } from "../../sdk/index.js";
import { Kind } from "./envelope.js";
import type { Pool } from "./pool.js";

const MAX_NAME_LENGTH = 100;

const Text = lenient(Schema.String);
const decodeProfile = Schema.decodeUnknownOption(Schema.parseJson(Schema.Struct({ display_name: Text, name: Text })));

/** Takes the first relay that has a name, so that a slow one delays nothing. */
export const findName = (pool: Pool, urls: ReadonlyArray<string>, pubkey: string): Effect.Effect<string | undefined> =>
  Effect.raceAll(
    urls.map((url) =>
      pool
        .use(url, (relay) => relay.query({ kinds: [Kind.profile], authors: [pubkey], limit: 1 }))
        .pipe(
          Effect.flatMap((events) => decodeProfile(events.find(verifyEvent)?.content)),
          Effect.flatMap(({ display_name, name }) => Option.fromNullable(display_name || name || undefined)),
          Effect.map((name) => clip(name, MAX_NAME_LENGTH)),
        ),
    ),
  ).pipe(Effect.orElseSucceed(() => undefined));
