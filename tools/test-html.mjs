// `npm run test:html [-- ARGUMENTS OF jest]`: the HTML report in a real Chromium. It starts no control plane.
import { fail, installDependencies, installPackages, loadInstaller, run } from './steps.mjs';

await installDependencies();
const { onPath } = await loadInstaller();
const findChromium = () =>
  process.env.TENURE_TEST_CHROMIUM ||
  ['chromium', 'chromium-browser', 'google-chrome'].map((name) => onPath(name, process.env)).find(Boolean);

if (!findChromium() && !(await installPackages(['chromium'])))
  fail(
    'Chromium was not found. Put chromium on PATH, or set TENURE_TEST_CHROMIUM to the path of Chromium or Chrome.\n' +
      "This command installs Debian's package only as root, with apt-get, and if TENURE_INSTALL_FROM allows debian.",
  );

const node = ['--experimental-vm-modules', '--disable-warning=ExperimentalWarning'];
const jest = ['node_modules/jest/bin/jest.js', '--testPathIgnorePatterns=/node_modules/', '--roots=e2e/html'];
await run(process.execPath, [...node, ...jest, ...process.argv.slice(2)], {
  env: { ...process.env, TENURE_TEST_CHROMIUM: findChromium() },
});
