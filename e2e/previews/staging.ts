import { eventually, type Sandbox } from '../support';
import { CLEANUP, configMap, report } from '../support/stuck';

export const KEEP_UNTIL = 'tenure.dev/keep-until';

/** An object that stays until the test releases it, so that a teardown waits at a known point. */
export const held = (within: string) => configMap(within, 'held', CLEANUP);

/** The environment of a command whose own clock is wrong by this many days. */
export const withClockOff = (days: number) => ({
  NODE_OPTIONS: `--import=${new URL('../support/skewed-date.mjs', import.meta.url)}`,
  CLOCK_SKEW_MS: String(days * 86_400_000),
});

export const outcomesOf = ({ namespaces }) =>
  Object.fromEntries(namespaces.map(({ name, outcome }) => [name, outcome]));
export const sparedOf = ({ spared }) => Object.fromEntries(spared.map(({ name, reason }) => [name, reason]));

export function stagingOn(sandbox: Sandbox) {
  const isLive = async (each) => {
    const live = await sandbox.read(each);
    return live !== undefined && !live.metadata.deletionTimestamp;
  };
  return {
    teardown: (args: string[], env = {}) => report(sandbox, ['teardown', ...args], env),
    annotate: (each, annotations: object) => sandbox.patch(each, { metadata: { annotations } }),
    release: (each) => sandbox.patch(each, { metadata: { finalizers: null } }),
    untilDeleting: (each) => eventually(async () => !!(await sandbox.read(each)).metadata.deletionTimestamp),
    async expectLive(...objects) {
      for (const each of objects) expect([each.metadata.name, await isLive(each)]).toEqual([each.metadata.name, true]);
    },
    async expectGone(...objects) {
      for (const each of objects) expect(await sandbox.read(each)).toBeUndefined();
    },
  };
}
