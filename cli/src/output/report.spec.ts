import { jest } from '@jest/globals';
import { unlisted } from '@tenure/controller';
import { TenureError } from '@tenure/errors';
import { causeOf, fact, detail, findingsFor, next } from '@tenure/findings';
import stringWidth from 'string-width';
import { renderMarkdown } from './markdown';
import { checkFilters, emptyPage, findingAsJson, Shown } from './shown';
import { renderTable } from './table';
import { printJson } from './terminal';
import { renderPlans, renderText } from './text';

const finding = findingsFor({ DanglingReference: 'warning', NamespaceStuck: 'error' });
const HEADING = { command: 'tenure doctor', cluster: 'https://cluster.test', generatedAt: '2026-01-01T00:14:30Z' };
const many = (count, make) => Array.from({ length: count }, (_, at) => make(at));
const pageOf = (findings, choices = {}, unchecked = []) => new Shown({ findings, unchecked }, choices).asPage(HEADING);

const dangling = (at) =>
  finding(
    'DanglingReference',
    { kind: 'RoleBinding', namespace: `team-${at}`, name: 'ci' },
    { title: 'It points into dead', steps: [next.repairs('Patch it.', `kubectl patch ${at}`)], namespaces: ['dead'] },
  );

function stuck(
  namespace,
  { said = 'The bucket still has objects in it.', finalizer = 's3.example.com/bucket', forAll = undefined } = {},
) {
  const bucket = causeOf(
    'FinalizerPending',
    { kind: 'Bucket', namespace, name: 'uploads' },
    {
      ...{ title: `Bucket ${namespace}/uploads will not finish deleting`, state: `held by ${finalizer}` },
      ...{ source: finalizer, began: '2026-01-01T00:00:00Z' },
      controller: { state: 'Running', workload: { kind: 'Deployment', namespace: 'ack', name: 's3' } },
      groupSteps: forAll && [forAll],
      evidence: [fact('why', said), detail('found', 'Its Lease names it.')],
      steps: [
        next.leaves('Or force it.', `tenure release buckets/uploads -n ${namespace} --finalizer ${finalizer}`),
        next.repairs('Empty the bucket.'),
      ],
    },
  );
  const account = { title: `Namespace ${namespace} is stuck`, state: 'Terminating', steps: [], causes: [bucket] };
  return { ...finding('NamespaceStuck', { kind: 'Namespace', name: namespace }, account), tenant: `of-${namespace}` };
}

describe('on a terminal', () => {
  it('gives the verdict, the chain, the facts, and the safest step first', () =>
    expect(renderText(pageOf([stuck('media')]), 80)).toEqual([
      '1 open finding: 1 error.',
      '',
      'error  Bucket media/uploads will not finish deleting (14m)      FinalizerPending',
      '  Namespace media          Terminating',
      '  └─ Bucket media/uploads  held by s3.example.com/bucket',
      '     └─ Deployment ack/s3  Running',
      '  why     The bucket still has objects in it.',
      '  fix     Empty the bucket.',
      '  leaves  Or force it.',
      '            tenure release buckets/uploads -n media --finalizer s3.example.com/bucket',
    ]));

  it('says how a controller was found only with verbose', () =>
    expect(renderText(pageOf([stuck('media')], { verbose: true }), 80)).toContain('  found   Its Lease names it.'));

  it.each([40, 57, 80, 120])('wraps prose between words at %d columns, and never a command', (width) => {
    const words = many(60, (at) => (at % 7 === 0 ? '削除できません' : `word${at}`));
    const lines = renderText(pageOf([stuck('media', { said: words.join(' ') })]), width);
    const command = lines.pop();
    expect(command.trim()).toBe('tenure release buckets/uploads -n media --finalizer s3.example.com/bucket');
    expect(lines.filter((line) => stringWidth(line) > width)).toEqual([]);
    expect(lines.join(' ').replace(/ +/g, ' ')).toContain(words.join(' '));
  });

  it('wraps a language that is written without spaces', () => {
    const said = '削除できません。'.repeat(30);
    const lines = renderText(pageOf([stuck('media', { said })]), 60).slice(0, -1);
    expect(lines.filter((line) => stringWidth(line) > 60)).toEqual([]);
    expect(lines.map((line) => line.trim()).join('')).toContain(said);
  });

  it('wraps no command of a CI runner to the start of a line', () => {
    const text = renderText(pageOf([stuck('media', { said: `It says ${'::error::x '.repeat(20)}` })]), 60).join('\n');
    expect(text).toMatch(/^ +\\x3a:error::x/m);
    expect(text).not.toMatch(/^\s*::/m);
  });
});

describe('like causes', () => {
  it('are one entry, even 20,000, and each has its own with verbose', () => {
    const findings = many(20_000, dangling);
    expect(pageOf(findings).entries).toMatchObject([{ alike: 19_999 }]);
    expect(pageOf(findings, { verbose: true }).entries).toHaveLength(20_000);
  });

  it('stay apart if there are only two findings, or two finalizers', () => {
    expect(pageOf(many(2, dangling)).entries).toHaveLength(2);
    expect(pageOf([stuck('a'), stuck('b'), stuck('c', { finalizer: 'other' })]).entries).toMatchObject([
      { alike: 1, tenants: ['of-a', 'of-b'] },
      { alike: 0, tenants: ['of-c'] },
    ]);
  });

  const differences = (...errors) =>
    pageOf(errors.map((said, at) => stuck(`team-${'abcdef'[at]}`, { said }))).entries[0].evidence.flatMap(
      ({ label, text }) => (label === 'differs' ? text : []),
    );

  it('name an object whose error differs by more than a name or a number', () => {
    expect(differences('team-a is full: 4f1', 'team-b is full: 9c2', 'Access denied', 'Access denied')).toEqual([
      'Bucket team-c/uploads: Access denied',
    ]);
    expect(differences('one', 'two', 'three', 'four', 'five', 'six').slice(3)).toEqual([
      '--verbose shows 2 more differences.',
    ]);
  });

  it('name a binding that gives another role, also if it is named after that role', () => {
    const bindings = ['view', 'view', 'admin'].map((name, at) => ({
      ...dangling(at),
      object: { kind: 'RoleBinding', namespace: ['a', 'b', 'c'][at], name },
      evidence: [fact('effect', `It gives a newcomer role ${name}.`)],
    }));
    expect(pageOf(bindings).entries[0].evidence.filter(({ label }) => label === 'differs')).toEqual([
      fact('differs', 'RoleBinding c/admin: It gives a newcomer role admin.'),
    ]);
  });

  const forAll = next.leaves('Force them all.', 'tenure release --all -A');
  const lastCommand = (findings, choices) => pageOf(findings, choices).entries[0].steps.at(-1).command;
  const ownCommand = expect.stringContaining('buckets/uploads -n a');

  it('share a command only if it has the same scope and effect for each', () => {
    const withOther = (other) => lastCommand([stuck('a', { forAll }), stuck('b', { forAll: { ...forAll, ...other } })]);
    expect(withOther({})).toBe(forAll.command);
    expect(withOther({ command: 'tenure release --all -n b' })).toEqual(ownCommand);
    expect(withOther({ effect: 'destroys' })).toEqual(ownCommand);
  });

  it('share no command that would reach an object that the filter hides', () => {
    const findings = ['a', 'b', 'c'].map((name) => stuck(name, { forAll }));
    const choices = { tenant: ['of-a', 'of-b'] };
    expect(lastCommand(findings, choices)).toEqual(ownCommand);
    expect(JSON.stringify(new Shown({ findings, unchecked: [] }, choices).asJson(HEADING))).not.toContain('--all');
    expect(lastCommand([...findings.slice(0, 2), dangling(0)], choices)).toBe(forAll.command);
  });

  it('share no command that would reach outside the namespace that was asked for', () => {
    const findings = ['a', 'b'].map((name) => stuck(name, { forAll }));
    const shown = new Shown({ findings, unchecked: [] }, {}, (each) => each === findings[0]);
    expect([shown.findings.length, shown.filterNote]).toEqual([1, false]);
    expect(JSON.stringify(shown.asJson(HEADING))).not.toContain('--all');
  });
});

it('refuses an empty Tenant, which an unset variable gives', () =>
  expect(() => checkFilters({ tenant: ['acme', ''] })).toThrow('--tenant has an empty name'));

it.each([
  ['text', (plan) => renderPlans([plan], Infinity).join('\n')],
  ['markdown', (plan) => renderMarkdown({ ...emptyPage(HEADING), plans: [plan] })],
])('shows every stage and every kind of a long plan in %s', (_, render) => {
  const widgets = many(25, (at) => ({ object: `Widget a/w${at}`, text: 'May delete something.' }));
  const text = render({
    ...{ namespace: 'a', notChecked: [], onStall: [], leaves: [], breaks: [], warnings: [] },
    stages: [
      widgets,
      ...many(20, (at) => [{ object: `Job a/j${at}`, text: '' }]),
      [{ object: 'Namespace a', text: '' }],
    ],
    destroys: [...widgets, { object: 'Bucket a/data', text: 'Deletes the bucket.' }],
  });
  expect(text).toMatch(/22\. +Namespace a\n/);
  expect(text).toMatch(/Bucket a\/data: Deletes the bucket\.\n.*… and 6 more/);
});

it('prints no half of a character in JSON', () => {
  const write = jest.spyOn(process.stdout, 'write').mockReturnValue(true);
  printJson({ text: '😀😀'.slice(0, 3) });
  const [[printed]] = write.mock.calls;
  write.mockRestore();
  expect(JSON.parse(printed)).toEqual({ text: '😀\ufffd' });
});

it('filters by Tenant and by any reason in a chain, and never calls what it hides well', () => {
  const findings = [stuck('a'), stuck('b'), dangling(0)];
  const titles = (choices) => pageOf(findings, choices).entries.map(({ title }) => title);
  expect(titles({ tenant: ['of-b'] })).toEqual(['Bucket b/uploads will not finish deleting']);
  expect(titles({ reason: ['FinalizerPending'] })).toEqual(['Bucket a/uploads will not finish deleting']);
  expect(pageOf(findings, { tenant: ['nobody'] }).verdict).toBe('No findings match. The filter hides 3 findings.');
});

it('sums up the kinds that may not be listed, and no other gap', () => {
  const refusal = new TenureError('Denied', 'Forbidden', 'no');
  const refused = many(45, (at) => unlisted({ apiVersion: 'v1', plural: `kind${at}` }, undefined, refusal));
  const unchecked = [...refused, { what: 'pods', why: 'timed out' }];
  expect(renderText(pageOf([], {}, unchecked), Infinity)).toEqual([
    ...['No findings in what was checked.', '', 'Not checked'],
    ...[expect.stringMatching(/^ {2}45 lists.*--verbose/), '  pods: timed out'],
  ]);
  expect(pageOf([], { verbose: true }, unchecked).unchecked).toHaveLength(46);
});

describe('text from the cluster', () => {
  const hostile = '\x1b[2J\n::error::x [a](https://evil.test) <img src=x> @everyone ``` | #1 GH-2';
  const page = pageOf([stuck(hostile, { said: hostile, finalizer: hostile })]);

  it.each([
    ['text', renderText(page, 80)],
    ['table', renderTable(page)],
    ['markdown', renderMarkdown(page).split('\n')],
  ])('has no control character in %s, and begins no line with a command of a CI runner', (_, lines) => {
    expect(lines.join('')).toContain('\\x1b[2J');
    expect(lines.filter((line) => line.includes('\x1b') || line.includes('\n') || /^\s*::/.test(line))).toEqual([]);
  });

  it('is code in Markdown wherever it could be markup, a link or a mention', () => {
    const prose = renderMarkdown(page)
      .replace(/^ *(`{4})\w*\n[^]*?\n *\1$/gm, '')
      .replace(/(`+)(?!`).*?[^`]\1(?!`)/g, '');
    expect(prose).toContain('**why:**');
    expect(prose).not.toMatch(/evil|<img|@everyone|`|#1|GH-2/);
  });
});

it('gives a finding that was stored without a title one, and keeps its words', () => {
  const stored = {
    ...{ reason: 'DanglingReference', severity: 'warning', object: { kind: 'RoleBinding', name: 'ci' }, causes: [] },
    ...{ message: 'It points into dead. That is gone.', remedy: 'Remove it: kubectl delete x' },
  };
  expect(findingAsJson(stored)).toMatchObject({ ...stored, title: 'It points into dead', steps: [], tenant: null });
  expect(renderText(pageOf([stored]), Infinity).join('\n')).toMatch(/That is gone\.\n.*kubectl delete x$/);
});
