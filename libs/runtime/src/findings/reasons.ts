export const SEVERITIES = ['error', 'warning', 'info'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** Every reason that a finding or one of its causes can have, with its usual severity. Reasons never change. */
export const REASONS = {
  WatchScopeUnavailable: 'warning',
  ObjectMalformed: 'warning',
  MessageMalformed: 'warning',
  InspectionFailed: 'warning',
  RepairFailed: 'error',
  RepairContested: 'warning',
  RepairBudgetExhausted: 'warning',

  VolumeUnlabelled: 'error',
  VolumeTenantConflict: 'error',

  TenantStatusStale: 'error',
  TenantStatusOutdated: 'warning',
  TenantStatusLagging: 'warning',
  TenantMembershipBroken: 'warning',
  QuotaOutdated: 'warning',
  QuotaSyncFailed: 'error',
  QuotaExceeded: 'warning',
  RoleConflict: 'warning',

  DeletionPending: 'warning',
  DeletionBlocked: 'error',
  FinalizerMismatch: 'warning',
  ScheduleRecreated: 'warning',
  ExternalResourceLeft: 'warning',
  ExternalResourceShared: 'warning',
  ExternalResourceMissing: 'error',
  DeletionDestroysData: 'info',

  ManagedNamespaceMissing: 'error',
  ManagedNamespaceTerminating: 'warning',
  ManagedNamespaceForbidden: 'error',
  ManagedNamespaceInvalid: 'error',
  ManagedNamespaceSuspended: 'info',
  ApplicationRefreshDue: 'info',
  ApplicationRefreshBlocked: 'info',

  NamespaceStuck: 'error',
  ApiServiceUnavailable: 'error',
  DanglingReference: 'warning',
  OrphanedObject: 'warning',
  DeletionRisk: 'warning',
  NamespaceControllerStalled: 'error',
  FinalizerPending: 'error',
  ConversionWebhookFailing: 'error',
  AdmissionBlocking: 'error',
  PodNotTerminating: 'error',
  VolumeInUse: 'error',
  ContentDeletionFailed: 'error',
} as const satisfies Record<string, Severity>;

export type Reason = keyof typeof REASONS;
