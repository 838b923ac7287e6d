// Makes a Node single executable application: a copy of the Node that runs this, with the command's script inside.
import { spawnSync } from 'node:child_process';
import { chmodSync, copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import { commandOptions } from '../build.mjs';

/** Node looks for a script inside itself only once this marker in its binary has been switched on. */
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

/**
 * ES modules expect strict mode, and a URL of their own. Some packages try to load an optional package, and Node's own
 * `require` would answer with a warning on stderr. This one says that the package is missing, and never loads a file.
 */
const PRELUDE = `'use strict';
const __scriptUrl = require('node:url').pathToFileURL(process.execPath).href;
require = (id) => {
  const builtin = process.getBuiltinModule(id);
  if (builtin) return builtin;
  throw Object.assign(new Error("Cannot find module '" + id + "'"), { code: 'MODULE_NOT_FOUND' });
};`;

/** A distribution's Node loads libraries such as OpenSSL and ICU from files that a user's machine would lack. */
export function requireSelfContainedNode() {
  const { variables } = process.config;
  const shared = Object.keys(variables)
    .filter((name) => /^node_shared(_|$)/.test(name) && String(variables[name]) === 'true')
    .map((name) => name.replace(/^node_shared_?/, '') || 'libnode');
  if (variables.icu_gyp_path?.includes('icu-system')) shared.push('icu');
  const why =
    shared.length > 0
      ? `needs shared libraries (${shared.join(', ')})`
      : !variables.single_executable_application && 'was built without support for single executables';
  if (why) throw new Error(`${process.execPath} ${why}. Run this with an official build of Node, from nodejs.org`);
}

/** Node takes one CommonJS script. A lazy import is still evaluated only when it is first used. */
async function bundleScript(dir) {
  const { metafile } = await build({
    ...commandOptions(),
    outdir: dir,
    outExtension: {},
    format: 'cjs',
    banner: { js: PRELUDE },
    define: { 'import.meta.url': '__scriptUrl' },
    // An import of an optional package that was left out becomes a `require`, which here loads no file.
    supported: { 'dynamic-import': false },
    logOverride: { 'empty-import-meta': 'error' },
  });
  const { inputs } = Object.values(metafile.outputs).find(({ entryPoint }) => entryPoint);
  return {
    sources: Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0),
    legalComments: readFileSync(join(dir, 'tenure.js.LEGAL.txt'), 'utf8'),
  };
}

/** Builds in `dir`. Resolves to the executable's path, and to the source files and legal comments of its script. */
export async function buildExecutable(dir, version) {
  const run = (command, args, env) => {
    const { error, status, signal, stdout, stderr } = spawnSync(command, args, { cwd: dir, env, encoding: 'utf8' });
    if (status === 0) return stdout;
    throw error ?? new Error(`${[command, ...args].join(' ')} ended with ${signal ?? status}:\n${stdout}${stderr}`);
  };
  const script = await bundleScript(dir);
  // `main` is stored in the executable, so it is relative. V8's code cache is left out, because Node prints a warning
  // whenever it rejects the cache, as it does if NODE_OPTIONS sets a heap size.
  const config = { main: 'tenure.js', output: 'tenure.blob', disableExperimentalSEAWarning: true };
  writeFileSync(join(dir, 'sea.json'), JSON.stringify(config));
  run(process.execPath, ['--experimental-sea-config', 'sea.json']);

  const executable = join(dir, 'tenure');
  copyFileSync(process.execPath, executable);
  chmodSync(executable, 0o755);
  // macOS kills a program whose signature no longer matches. An ad hoc signature needs no certificate.
  if (process.platform === 'darwin') run('codesign', ['--remove-signature', executable]);
  // postject runs as a program, because as a library it prints harmless warnings that cannot be turned off.
  const postject = createRequire(import.meta.url).resolve('postject/dist/cli.js');
  const markers = ['--sentinel-fuse', FUSE, '--macho-segment-name', 'NODE_SEA'];
  run(process.execPath, [postject, executable, 'NODE_SEA_BLOB', config.output, ...markers]);
  if (process.platform === 'darwin') run('codesign', ['--sign', '-', executable]);

  const answer = run(executable, ['--version'], {}).trim();
  if (answer !== version) throw new Error(`the executable gives its version as "${answer}", and not as ${version}`);
  return { executable, ...script };
}
