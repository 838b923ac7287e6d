/** How rules may read the cluster. A service and a command run the same rules, and differ only in this. */
export interface ReadPolicy {
  /** Nothing will look again, so a rule reports at once what it would otherwise wait for, and may spend a read on it. */
  readonly looksOnce: boolean;
  /**
   * Whether rules may list Secrets, and read specs, conditions and Events. Those can hold credentials, so a service,
   * whose findings go onto the bus, does not read them.
   */
  readonly readsSensitive: boolean;
  /** Whether an optional right is reviewed before it is used, so that a service does not fill the audit log with 403s. */
  readonly reviewsRights: boolean;
  /** Whether one list across the cluster answers for every namespace. Otherwise each namespace is listed by itself. */
  readonly listsClusterWide: boolean;
}

/** What a command was asked about. A service's focus is empty. */
export interface Focus {
  /** Not set for the whole cluster. */
  namespace?: string | undefined;
  /** True for `explain`, which says what holds a namespace however recently it was deleted. */
  explaining?: boolean;
}

export const SERVICE_POLICY: ReadPolicy = {
  looksOnce: false,
  readsSensitive: false,
  reviewsRights: true,
  listsClusterWide: false,
};

/** A command reads with its user's rights, and prints only to that user. */
export const commandPolicy = ({ namespace }: Focus): ReadPolicy => ({
  looksOnce: true,
  readsSensitive: true,
  reviewsRights: false,
  listsClusterWide: namespace === undefined,
});
