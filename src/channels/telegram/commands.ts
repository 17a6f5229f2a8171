import type * as Effect from "effect/Effect";
import type { CommandInfo, DeliveryError } from "../../sdk/index.js";
import { type BotApi, Done } from "./api.js";

/** A command's name can have no hyphen. The core takes an underscore for one. */
export const registerCommands =
  (api: BotApi) =>
  (all: ReadonlyArray<CommandInfo>): Effect.Effect<void, DeliveryError> => {
    const commands = all.map(({ name, description }) => ({ command: name.replaceAll("-", "_"), description }));
    return commands.length === 0
      ? api.call("deleteMyCommands", {}, Done)
      : api.call("setMyCommands", { commands }, Done);
  };
