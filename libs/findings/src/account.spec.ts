import { accountOf, fact, fitTitle, next } from './account';

it('derives the message and the remedy, with the safest step first', () =>
  expect(
    accountOf({
      title: 'Bucket a will not finish deleting',
      evidence: [fact('why', 'It is not empty.'), false],
      steps: [next.destroys('Or delete it.', 'kubectl delete x'), undefined, next.reads('Look.', 'kubectl get x')],
    }),
  ).toMatchObject({
    message: 'Bucket a will not finish deleting. It is not empty.',
    remedy: 'Look: kubectl get x. Or delete it: kubectl delete x',
    steps: [{ effect: 'reads' }, { effect: 'destroys' }],
  }));

it.each(['', 'a', 'a b '.repeat(24) + 'a'])('never cuts a character in two (%#)', (start) => {
  const { title, message } = accountOf({ title: `Role ${start}${'😀'.repeat(5000)} is stuck`, steps: [] });
  expect(title.length).toBeLessThanOrEqual(100);
  expect(title + message).not.toMatch(/\p{Cs}/u);
});

it('shortens the names in a title, and keeps what is wrong', () => {
  const title = fitTitle(`Bucket ${'n'.repeat(63)}/${'b'.repeat(253)} will not\nfinish deleting`);
  expect(title).toMatch(/^Bucket n+…b+ will not finish deleting$/);
  expect(title).toHaveLength(100);
  expect(fitTitle('a b '.repeat(100))).toHaveLength(100);
});
