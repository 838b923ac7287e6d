import { SEVERITIES } from '@tenure/config';

export { SEVERITIES };
export type Severity = (typeof SEVERITIES)[number];

/** The reasons that any service can report, with their severities. A service's own reasons are in its manifest. */
export const COMMON_REASONS = {
  ObjectMalformed: 'warning',
  MessageMalformed: 'warning',
  InspectionFailed: 'warning',
  RepairFailed: 'error',
  RepairContested: 'warning',
  RepairBudgetExhausted: 'warning',
  RepairsPaused: 'warning',
  PauseUnavailable: 'warning',
} as const satisfies Record<string, Severity>;
