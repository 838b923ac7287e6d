/** The JSON of `tenure history`. */
export interface History {
  records: { outcome: string; reason: string }[];
}

const REASONS = ['ManagedNamespaceMissing', 'DeletionPending', 'TenantStatusStale', 'VolumeUnlabelled'];

export function expectAllFourRepairs({ records }: History) {
  const applied = records.filter(({ outcome }) => outcome === 'applied').map(({ reason }) => reason);
  expect([...new Set(applied)]).toEqual(expect.arrayContaining(REASONS));
}

/** Every earlier record is still there, unchanged. Repairs go on, so there may be more. */
export function expectKept(before: History, after: History) {
  const kept = new Set(after.records.map((record) => JSON.stringify(record)));
  expect(before.records).not.toEqual([]);
  expect(before.records.filter((record) => !kept.has(JSON.stringify(record)))).toEqual([]);
}
