import { ratioRow, verdictOf } from './rows';

it('compares each round with its own, and gives the median and the range', () => {
  expect(ratioRow('', [10, 60, 30], [10, 20, 15]).figure).toBe('**2.00×**, 1.00 to 3.00 (30.0 ms against 15.0 ms)');
});

it.each([
  [3, 'met'],
  [2, '**met in 2 of 3**'],
  [0.5, '**missed**'],
])('calls a target of %s met or missed only if every round agrees', (atMost, verdict) => {
  expect(verdictOf(ratioRow('', [10, 60, 30], [10, 20, 15], { atMost }))).toBe(verdict);
});
