// Makes the scenarios that an episode's features ask for, with the accounts and the config that they need.
import type { TestConfig } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { ERASED_ACCOUNT, makeAccountErasure } from "./AccountErasure.js";
import { makeAddressing } from "./Addressing.js";
import { makeAgentOutages } from "./AgentOutages.js";
import { makeAlerts } from "./Alerts.js";
import { makeBuiltInAgents } from "./BuiltInAgents.js";
import type { OnLogin } from "./Channel.js";
import type { Defects } from "./Defects.js";
import { makeErasures } from "./Erasures.js";
import { makeEventFollower } from "./EventFollower.js";
import { makeForms } from "./Forms.js";
import { HANDOFF_IDLE_MS, makeHandoffs } from "./Handoffs.js";
import { makeIdleAccount } from "./IdleAccount.js";
import { DEBOUNCE_MS, makeMerging } from "./Merging.js";
import { makeNotify } from "./Notify.js";
import { makeRestores } from "./Restores.js";
import { keepingSession, makeRuntimeAccount, RUNTIME_ACCOUNT } from "./RuntimeAccount.js";
import type { Scenario } from "./Scenario.js";
import { COMMANDS, makeSendOptions } from "./SendOptions.js";
import { makeStaffApprovals } from "./StaffApprovals.js";
import { makeVoiceMessages } from "./VoiceMessages.js";
import { STAFF_CHAT, type World } from "./World.js";

export const SPARE_ACCOUNT = "spare";

export interface Scenarios {
  readonly all: ReadonlyArray<Scenario>;
  /** Accounts that only scenarios use. */
  readonly accounts: ReadonlyArray<SimulatedAccount>;
  /** Further config keys, by account. */
  readonly settings: Readonly<Record<string, Partial<TestConfig["accounts"][string]>>>;
}

export const makeScenarios = (
  world: World,
  defects: Defects,
  main: readonly [SimulatedAccount, ...Array<SimulatedAccount>],
  addAccount: (id: string, onLogin?: OnLogin) => SimulatedAccount,
): Scenarios => {
  const { features } = world;
  const [first, last = first] = main;
  const spare = (features.merging || features.idleAccounts) && addAccount(SPARE_ACCOUNT);
  const added = features.runtimeAccounts && addAccount(RUNTIME_ACCOUNT, keepingSession(world));
  const staff = { account: last.id, to: STAFF_CHAT.id, idleTimeout: `${HANDOFF_IDLE_MS}ms` };
  return {
    all: [
      // It is first because it moves the clock far ahead, and no request may be in flight then.
      features.idleAccounts && spare && makeIdleAccount(spare),
      features.handoffs && makeHandoffs(first, last),
      features.handoffs && makeStaffApprovals(first, last),
      features.agentOutages && makeAgentOutages(first),
      features.builtInAgents && makeBuiltInAgents(first),
      features.sendOptions && makeSendOptions(first),
      features.sendOptions && makeAddressing(first),
      features.forms && makeForms(last),
      features.erasures && makeErasures(last),
      features.notify && makeNotify(main, defects),
      features.eventLog && makeEventFollower(world),
      features.transcription && makeVoiceMessages(first),
      features.merging && spare && makeMerging(spare),
      // Its channel must be on offer before the next one starts the stored accounts.
      added && features.erasures && makeAccountErasure(addAccount(ERASED_ACCOUNT)),
      added && makeRuntimeAccount(added),
      features.alerts && makeAlerts(first),
      features.restores && makeRestores(first),
    ].filter((scenario) => !!scenario),
    accounts: [spare, added].filter((account) => !!account),
    settings: {
      [first.id]: { ...(features.handoffs && { staff }), ...(features.sendOptions && { commands: COMMANDS }) },
      ...(features.merging && {
        [SPARE_ACCOUNT]: { debounce: `${DEBOUNCE_MS}ms`, ack: "after_receive_record", sessionIdleTimeout: "1s" },
      }),
    },
  };
};
