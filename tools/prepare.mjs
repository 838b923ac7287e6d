// npm runs this before it packs, and when it installs from git or from a folder.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { root, run } from './steps.mjs';

if (!existsSync(join(root, 'node_modules/esbuild'))) {
  // Without --install-links, npm links the command to its temporary clone, deletes the clone, and reports success.
  if (process.env.npm_config_global === 'true' && process.env.npm_config_install_links !== 'true') {
    console.error('To install Tenure globally from its source, add --install-links to the npm command.');
    process.exit(2);
  }
  const flags = ['--global=false', `--prefix=${root}`, '--include=dev', '--ignore-scripts', '--loglevel=error'];
  await run('npm', ['ci', ...flags], { stdio: ['ignore', 2, 2] });
}
await run(process.execPath, ['tools/build.mjs']);
