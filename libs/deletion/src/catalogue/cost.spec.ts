import { costOf, effectsOf, leftBehind, mayDestroy } from './cost';
import { catalogueEntry } from './schema';

const entryWith = (forcing: object) => catalogueEntry.parse({ finalizers: ['a'], controller: { name: 'b' }, forcing });
const disk = (spec: object) => ({
  metadata: { name: 'd', uid: 'u', resourceVersion: '1' },
  spec: { id: 'd-1', ...spec },
});

const entry = entryWith({
  leaves: 'data',
  effect: 'leaves the disk',
  identity: [{ noun: 'disk', field: 'spec.id' }],
  cases: [
    { when: [{ field: 'spec.policy', is: ['Retain', 'Keep'] }], leaves: 'nothing', effect: 'changes nothing' },
    { controller: 'running', leaves: 'data', destroys: true, effect: 'wipes the disk' },
  ],
});

describe('the cost of forcing', () => {
  it.each([
    [{ policy: 'Keep' }, 'Running', 'Removing the finalizer by hand changes nothing.'],
    [{}, 'Running', 'Removing the finalizer by hand wipes the disk: disk d-1.'],
    [{}, 'Gone', 'Removing the finalizer by hand leaves the disk: disk d-1.'],
    [{}, 'ScaledToZero', 'Removing the finalizer by hand leaves the disk: disk d-1.'],
  ] as const)('is one effect for an object with %j whose controller is %s', (spec, state, cost) => {
    expect(costOf(entry, { whole: disk(spec), state })).toBe(cost);
  });

  it.each(['Unknown', 'NotReady', 'Forbidden'] as const)('has both effects, worst first, while it is %s', (state) => {
    expect(costOf(entry, { whole: disk({}), state })).toBe(
      'If its controller is running, removing the finalizer by hand wipes the disk: disk d-1. In other cases, removing it leaves the disk.',
    );
    expect(mayDestroy(entry, { whole: disk({}), state })).toBe(true);
  });

  it('names the field that decides, if the object was not read', () => {
    expect(costOf(entry, { state: 'Running' })).toBe(
      'Removing the finalizer by hand wipes the disk. But if spec.policy is Retain or Keep, removing it changes nothing.',
    );
    expect(mayDestroy(entry, { state: 'Gone' })).toBe(false);
  });

  it('names nothing as left if nothing is, and leaves the names out of the general words', () => {
    expect(leftBehind(entry, disk({ policy: 'Retain' }))).toEqual([]);
    expect(effectsOf(entry, { whole: disk({}), state: 'Gone' })).toBe(
      'Removing the finalizer by hand leaves the disk.',
    );
  });

  it('is that of an uncatalogued finalizer if the effect is unknown, and only then may be left out', () => {
    expect(costOf(entryWith({ leaves: 'unknown' }), {})).toBe(costOf(undefined, {}));
    expect(() => entryWith({ leaves: 'data' })).toThrow('is required, unless leaves is unknown');
  });
});
