// Bundles the command into dist/. Each lazy import becomes a chunk, so a process loads only what it runs.
// Given the folder of a library or service, it compiles that project alone, into the project's own dist/.
import { chmod, readFile, realpath, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { transform } from '@swc/core';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '..');

// esbuild emits no decorator metadata, and without it NestJS injects `undefined` silently.
export const decorators = {
  name: 'decorators',
  setup(bundle) {
    bundle.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
      const source = await readFile(path, 'utf8');
      if (!/^\s*@\w+\(/m.test(source)) return undefined;
      return { contents: (await transform(source, { filename: path, cwd: root })).code, loader: 'js' };
    });
  },
};

export const FOR_NODE = {
  absWorkingDir: root,
  outExtension: { '.js': '.mjs' },
  bundle: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  loader: { '.yaml': 'text' },
  banner: {
    js: "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(import.meta.url);",
  },
  logLevel: 'warning',
};

// Only client-node's kubeconfig loader is used, and it takes two names from an index that loads every generated API.
const kubeconfigOnly = {
  name: 'kubeconfig-only',
  setup(bundle) {
    bundle.onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({
      contents: "export { createConfiguration } from './configuration.js'; export * from './servers.js';",
    }));
  },
};

/** What the chunks in dist/ and the executable's one script have in common. `plugins` run before the built-in ones. */
export function commandOptions(plugins = []) {
  return {
    ...FOR_NODE,
    metafile: true,
    entryPoints: { tenure: 'cli/src/main.ts' },
    // OpenTelemetry's ES modules, unlike its CommonJS ones, let what is not used be left out.
    conditions: ['module'],
    mainFields: ['module', 'main'],
    alias: {
      // node-fetch takes its URL class from this, which would bring 300 kB of Unicode tables.
      'whatwg-url': 'node:url',
      // RxJS gives Node its CommonJS build, from which nothing can be left out.
      rxjs: './node_modules/rxjs/dist/esm',
    },
    minifyWhitespace: true,
    minifySyntax: true,
    legalComments: 'external',
    external: [
      '@nestjs/microservices',
      '@nestjs/websockets',
      '@nestjs/platform-express',
      'class-validator',
      'class-transformer',
    ],
    plugins: [...plugins, decorators, kubeconfigOnly],
  };
}

/** Resolves to esbuild's account of what each output file holds. */
export async function bundleCommand(outdir, plugins = []) {
  await rm(outdir, { recursive: true, force: true });
  const { metafile } = await build({
    ...commandOptions(plugins),
    outdir,
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
  });
  await chmod(join(outdir, 'tenure.mjs'), 0o755);
  return metafile;
}

async function buildProject(project) {
  const outdir = join(root, project, 'dist');
  const entryPoints = [join(root, project, 'src/index.ts')];
  await build({
    ...FOR_NODE,
    entryPoints,
    outdir,
    external: ['@tenure/*'],
    packages: 'external',
    plugins: [decorators],
  });
}

if ((await realpath(process.argv[1])) === import.meta.filename) {
  const project = process.argv[2];
  await (project ? buildProject(project) : bundleCommand(join(root, 'dist')));
}
