// Conditions on `intents` that each have a partial index in store format 2. The planner uses such an index only for
// a query that repeats its condition exactly, so changing one takes a new format.
const BLOCKED = `'%"blocked":true%'`;

export const SEND_CONDITIONS = {
  failed: `status = 'failed' AND state NOT LIKE ${BLOCKED}`,
  blocked: `status = 'failed' AND state LIKE ${BLOCKED}`,
  expired: `status = 'cancelled' AND state LIKE '%"message":"expired%'`,
  retrying: `queued = 1 AND status <> 'sending' AND state LIKE '%"nextAttemptAt":%'`,
} as const;
