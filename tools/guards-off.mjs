// Takes one guard out of the source as it is bundled, to show that the fault rig notices. The shipped code has no switch.
import { readFile } from 'node:fs/promises';

export const GUARDS = {
  'live-read': {
    file: 'libs/controller/src/context.ts',
    from: 'await this.readers.reads.get(kind, id, this.since)',
    to: 'seen ?? (await this.readers.reads.get(kind, id, this.since))',
  },
  'resource-version': {
    file: 'libs/controller/src/repair/guarded-write.ts',
    from: '[version, ...premise, ',
    to: '[',
  },
  premise: {
    file: 'libs/controller/src/repair/guarded-write.ts',
    from: 'change.premise ?? []',
    to: '[]',
  },
  'operator-first': {
    file: 'services/finalizer/src/operator.ts',
    from: 'if (object.operatorFailed) return 0;',
    to: 'return 0;',
  },
  'stream-comparison': {
    file: 'services/watcher/src/publisher.ts',
    from: 'await this.each(vanished, (subject) => this.burySubject(kind, subject));',
    to: '',
  },
};

/** An esbuild plugin. The build fails unless the guard was found exactly once. */
export function without(guard) {
  const { file, from, to } = GUARDS[guard];
  return {
    name: `without-${guard}`,
    setup(bundle) {
      let found = 0;
      bundle.onLoad({ filter: new RegExp(`/${file}$`) }, async ({ path }) => {
        const parts = (await readFile(path, 'utf8')).split(from);
        found += parts.length - 1;
        return { contents: parts.join(to), loader: 'ts' };
      });
      bundle.onEnd(() => ({
        errors:
          found === 1
            ? []
            : [{ text: `${file} must hold \`${from}\` once, and has it ${found} times: mend tools/guards-off.mjs` }],
      }));
    },
  };
}
