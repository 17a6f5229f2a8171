// What each operation does. The server calls these, and so does the CLI while no gateway runs.

import * as Effect from "effect/Effect";
import { viewOf } from "../../../domain/intent/IntentView.js";
import type { StoredAccounts } from "../../../services/account/StoredAccounts.js";
import { Admin, type AdminOperations } from "../../../services/admin/Admin.js";
import { broadcast } from "../../../services/automation/Broadcast.js";
import { followUp } from "../../../services/automation/FollowUp.js";
import { Outbox } from "../../../services/outbound/Outbox.js";
import type { Http } from "../../../services/ports/transport/Http.js";
import { audited } from "../../../services/runtime/Audit.js";
import { Caller } from "../../../services/runtime/Caller.js";
import type { CoreServices } from "../../Core.js";
import type { ConfigService } from "../../config/ConfigService.js";
import { createInstallLink } from "../../slack/InstallLink.js";
import type { SqlServices } from "../../storage/Sqlite.js";
import { type ApiError, asApiError, type HandlerError } from "../ApiError.js";
import { isAudited, subjectOfChange } from "./Audit.js";
import type { Input, Output, RequestName } from "./Operations.js";
import { sendMessage } from "./SendMessage.js";

export type ApiServices = CoreServices | SqlServices | Admin | ConfigService | StoredAccounts | Http;

type Handlers = {
  readonly [Name in RequestName]: (input: Input<Name>) => Effect.Effect<Output<Name>, HandlerError, ApiServices>;
};

/** An endpoint that has the name of an `Admin` method needs no handler of its own. */
const handlersFor = (admin: AdminOperations): Handlers => ({
  ...admin,
  sendMessage,
  getPrincipal: () => Caller,
  createSlackInstallLink: ({ app, account }) => createInstallLink(app, account),
  getIntent: ({ id, wait }) =>
    Effect.gen(function* () {
      const outbox = yield* Outbox;
      const view = viewOf(yield* wait ? outbox.settled(id) : outbox.get(id));
      return view.outcome ? view : { ...view, waitingFor: (yield* admin.showIntent({ id })).waitingFor };
    }),
  sendBroadcast: ({ expiresIn, ...fields }) =>
    Effect.map(broadcast({ ...fields, expiresInMs: expiresIn }), (results) => ({
      results: results.map(({ refusal, ...result }) => ({
        ...result,
        refusal: refusal && { error: asApiError(refusal).error, message: refusal.message },
      })),
    })),
  sendFollowUp: ({ expiresIn, ...fields }) => followUp({ ...fields, expiresInMs: expiresIn }),
});

/** Runs as the `Caller`, whose permission for the operation has been checked. */
export const runOperation = <Name extends RequestName>(
  name: Name,
  input: Input<Name>,
): Effect.Effect<Output<Name>, ApiError, ApiServices> =>
  Effect.flatMap(Admin, (admin) => handlersFor(admin)[name](input)).pipe(
    (work) => (isAudited(name) ? audited(name, (output) => subjectOfChange(name, input, output), work) : work),
    Effect.mapError(asApiError),
  );
