import { uniqueBy } from '@tenure/findings';
import { someOf } from '@tenure/text';
import type { Connection } from '../connect';
import { DeletionWatch } from '../wait';
import { Looks } from './looks';
import { NamespaceTeardown, type TeardownSettings } from './namespace-teardown';
import type { Target } from './namespace-watch';
import type { TenantTeardown } from './tenant-teardown';
import { settleTurns, takeTurns } from './turns';

export interface RunOptions extends Omit<TeardownSettings, 'going'> {
  timeoutMs: number;
  dryRun?: boolean | undefined;
  yes?: boolean | undefined;
  /** The Tenant that goes after the namespaces. */
  owner?: TenantTeardown;
  /** Called once, when every namespace has its plan and nothing has been changed. */
  onPlanned?: (all: NamespaceTeardown[], owner: TenantTeardown | undefined) => void;
  /** Resolves to whether to go on. Without it, only `yes` does. */
  ask?: (question: string) => Promise<boolean>;
}

/** Plans the teardown of each namespace, asks once, and carries them out side by side. It prints nothing. */
export async function tearDown(
  connection: Connection,
  wanted: (string | Target)[],
  options: RunOptions,
): Promise<NamespaceTeardown[]> {
  const { owner, allowBreakage, keepNamespace, untried } = options;
  const targets = uniqueBy(
    wanted.map((each) => (typeof each === 'string' ? { name: each } : each)),
    ({ name }) => name,
  );
  if (targets.length === 0 && !owner) return [];
  const going = targets.map(({ name }) => name);
  const evidence = await connection.evidence(going[0]);
  const shared = {
    looks: new Looks((name) => connection.evidence(name), going.length),
    deletions: new DeletionWatch(connection.client, going.length > 1),
  };
  const all = targets.map((target) => new NamespaceTeardown(target, connection, { ...options, going }, shared));
  const settle = (): void => {
    settleTurns(all, allowBreakage);
    owner?.settle(all);
  };
  await Promise.all(all.map((each) => each.find()));
  const together = all.filter(({ outcome, state }) => !outcome && state === 'Active').map(({ name }) => name);
  await Promise.all([...all.map((each) => each.prepare({ evidence, together })), owner?.prepare(evidence)]);
  settle();
  options.onPlanned?.(all, owner);

  const live = all.filter(({ outcome, state }) => !outcome && state === 'Active');
  const names = [...live.map(({ name }) => name), ...(owner && !owner.outcome ? [`Tenant ${owner.name}`] : [])];
  const endGone = (): void => {
    for (const each of all) if (each.state === 'Gone') each.end('Gone', '');
  };
  if (options.dryRun) {
    endGone();
    const planned = `${untried ? 'its plan has no objection' : 'the API server accepted a dry run'}. Nothing was changed.`;
    for (const each of live) each.end('Planned', planned);
    for (const each of all) each.end('Planned', 'it is already being deleted, so teardown would only wait for it.');
    owner?.end('Planned', planned);
  } else if (names.length > 0 && !options.yes) {
    const what = `${keepNamespace ? 'the objects with finalizers in ' : ''}${someOf(names, Infinity)}`;
    if (await options.ask?.(`Delete ${what}, on ${connection.api.server.origin}?`)) {
      await Promise.all([...live.map((each) => each.recheck()), owner?.recheck()]);
      settle();
    } else {
      endGone();
      for (const each of [...all, owner]) each?.end('Declined', 'Nothing was changed.');
    }
  }
  const deadline = Date.now() + options.timeoutMs;
  await takeTurns(all, deadline, allowBreakage).finally(() => shared.deletions.close());
  await owner?.run(all, deadline);
  return all;
}
