import { next } from '@tenure/findings';
import { planViewOf } from './plan';

it('sorts the advice about several objects safest first', () => {
  const left = (name, ...steps) => ({ object: { kind: 'Bucket', name }, message: 'It stays.', steps });
  const leaves = [left('a', next.destroys('Delete a.')), left('b', next.reads('Look at b.'))];
  const plan = { steps: [], afterwards: [], destroys: [], breaks: [], blindSpots: [], hangs: [], cautions: [], leaves };
  expect(
    planViewOf({ name: 'media', plan, unchecked: [], after: [], settings: {} }).advice.map(({ text }) => text),
  ).toEqual(['Look at b.', 'Delete a.']);
});
