import * as Effect from "effect/Effect";
import { ChannelSetupError } from "../services/ports/Channel.js";

/** Loads a package that Waybill does not install. `spec` is what to give npm, such as `name@1.2.3`. */
export const loadOptionalPeer = <Module>(
  spec: string,
  load: () => Promise<Module>,
): Effect.Effect<Module, ChannelSetupError> =>
  Effect.tryPromise({
    try: load,
    catch: (error) => {
      const why = error instanceof Error ? error.message.split("\n")[0] : String(error);
      return new ChannelSetupError({
        message: `This channel needs a package that could not be loaded (${why}). Install it with: npm install ${spec}`,
      });
    },
  });
