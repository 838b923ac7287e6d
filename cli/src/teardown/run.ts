import { someOf } from '@tenure/text';
import type { Connection } from '../connect';
import { NamespaceTeardown, type TeardownSettings } from './namespace-teardown';

export interface RunOptions extends Omit<TeardownSettings, 'going'> {
  timeoutMs: number;
  dryRun?: boolean | undefined;
  yes?: boolean | undefined;
  /** Called once, when every namespace has its plan and nothing has been changed. */
  onPlanned?: (all: NamespaceTeardown[]) => void;
  /** Resolves to whether to go on. Without it, only `yes` does. */
  ask?: (question: string) => Promise<boolean>;
}

/** Plans the teardown of each namespace, asks once, and carries them out side by side. It prints nothing. */
export async function tearDown(
  connection: Connection,
  names: string[],
  options: RunOptions,
): Promise<NamespaceTeardown[]> {
  const going = [...new Set(names)];
  const evidence = await connection.evidence(going[0]);
  const all = going.map((name) => new NamespaceTeardown(name, connection, { ...options, going }));
  await Promise.all(all.map((each) => each.prepare(evidence)));
  options.onPlanned?.(all);

  const live = all.filter(({ outcome, state }) => !outcome && state === 'Active');
  const endGone = (): void => {
    for (const each of all) if (each.state === 'Gone') each.end('Gone', '');
  };
  if (options.dryRun) {
    endGone();
    for (const each of live) each.end('Planned', 'the API server accepted a dry run. Nothing was changed.');
    for (const each of all) each.end('Planned', 'it is already being deleted, so teardown would only wait for it.');
  } else if (live.length > 0 && !options.yes) {
    const chosen = someOf(
      live.map(({ name }) => name),
      Infinity,
    );
    if (await options.ask?.(`Delete ${chosen}, on ${connection.api.server.origin}?`))
      await Promise.all(live.map((each) => each.recheck()));
    else {
      endGone();
      for (const each of all) each.end('Declined', 'Nothing was changed.');
    }
  }
  const deadline = Date.now() + options.timeoutMs;
  await Promise.all(all.map((each) => each.run(deadline)));
  return all;
}
