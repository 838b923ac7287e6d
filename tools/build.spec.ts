import { execFileSync } from 'node:child_process';
import { Scratch } from '@tenure/programs';

let outputs;

beforeAll(async () => {
  const scratch = new Scratch('bundle');
  const code = `import { bundleCommand } from '${new URL('build.mjs', import.meta.url)}';
    console.log(JSON.stringify((await bundleCommand(process.argv[1])).outputs));`;
  const args = ['--input-type=module', '-e', code, scratch.dir];
  outputs = JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8', maxBuffer: 2 ** 26 }));
  await scratch.remove();
});

const chunkOf = (source) => Object.keys(outputs).find((chunk) => outputs[chunk].entryPoint === source);
const sourcesIn = (chunks) =>
  [...chunks].flatMap((chunk) =>
    Object.keys(outputs[chunk].inputs).filter((file) => outputs[chunk].inputs[file].bytesInOutput > 0),
  );

/** The source files in the chunks that can be reached from `source` through the imports that `follow` accepts. */
function loadedBy(source, follow) {
  const chunks = new Set([chunkOf(source)]);
  for (const chunk of chunks)
    for (const each of outputs[chunk].imports) if (!each.external && follow(each)) chunks.add(each.path);
  return sourcesIn(chunks);
}

const inSandbox = (files) => files.filter((file) => file.startsWith('libs/sandbox/'));

it('ships only the parts of the sandbox that the demo uses, and no test code', () => {
  const shipped = sourcesIn(Object.keys(outputs));
  expect(
    inSandbox(shipped)
      .map((file) => file.replace('libs/sandbox/src/', ''))
      .sort(),
  ).toEqual([
    'servers/control-plane.ts',
    'servers/jaeger.ts',
    'servers/kubernetes-flags.ts',
    'servers/span-receiver.ts',
    'servers/temporal.ts',
    'servers/tenure.ts',
    'staging/builders.ts',
    'staging/crds.ts',
    'staging/incidents.ts',
    'staging/objects.ts',
  ]);
  expect(shipped.filter((file) => /^e2e\/|\.spec\.ts$/.test(file))).toEqual([]);
});

it('loads the sandbox for no command but the demo', () => {
  const loaded = loadedBy('cli/src/main.ts', ({ path }) => path !== chunkOf('cli/src/demo/demo.ts'));
  expect(loaded).toContain('libs/programs/src/nats.ts');
  expect(inSandbox(loaded)).toEqual([]);
});

it("loads no service and no command's implementation at start", () => {
  const loaded = loadedBy('cli/src/main.ts', ({ kind }) => kind === 'import-statement');
  expect(loaded).toContain('cli/src/commands/doctor.ts');
  expect(loaded.filter((file) => /^(services|cli\/src\/(demo|inspect|installation|release|run))\//.test(file))).toEqual(
    [],
  );
});
