// `npm run test:html [-- ARGUMENTS OF jest]`: the HTML report in a real Chromium. It starts no control plane.
import { fail, installDependencies, loadInstaller, run } from './steps.mjs';

await installDependencies();
const { allowedRoutes, onPath } = await loadInstaller();
const findChromium = () =>
  process.env.TENURE_TEST_CHROMIUM ||
  ['chromium', 'chromium-browser', 'google-chrome'].map((name) => onPath(name, process.env)).find(Boolean);

// Chromium needs dozens of shared libraries, so unlike the servers it cannot be unpacked into the cache.
if (!findChromium()) {
  if (process.getuid?.() !== 0 || !onPath('apt-get', process.env) || !allowedRoutes(process.env).includes('debian'))
    fail(
      'Chromium was not found. Put chromium on PATH, or set TENURE_TEST_CHROMIUM to the path of Chromium or Chrome.\n' +
        "This command installs Debian's package only as root, with apt-get, and if TENURE_INSTALL_FROM allows debian.",
    );
  console.error('Installing chromium from Debian…');
  // One unreachable source fails the update, though another may have the package.
  const install = 'apt-get update -qq; apt-get install -qq --yes --no-install-recommends chromium >/dev/null';
  await run('/bin/sh', ['-c', install], { env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive' } });
}

const node = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const jest = ['node_modules/jest/bin/jest.js', '--testPathIgnorePatterns=/node_modules/', '--roots=e2e/html'];
await run(process.execPath, [...node, ...jest, ...process.argv.slice(2)], {
  env: { ...process.env, TENURE_TEST_CHROMIUM: findChromium() },
});
