// `npm run test:operators [-- ARGUMENTS OF jest]`: the specs that run beside the real Capsule and temporal-operator.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { fail, run } from './steps.mjs';

const NEEDS = {
  TENURE_TEST_CAPSULE: "Capsule's controller, built at 0.13.9 or 0.14.0",
  TENURE_TEST_CAPSULE_CHART: 'the folder of its Helm chart, at the same version',
  TENURE_TEST_TEMPORAL_OPERATOR: 'temporal-operator, built at 0.22.0',
  TENURE_TEST_TEMPORAL_OPERATOR_CHART: 'the folder of its Helm chart, at the same version',
};

const env = { ...process.env };
const missing = [];
for (const [variable, what] of Object.entries(NEEDS)) {
  const path = env[variable] && resolve(env.INIT_CWD ?? '.', env[variable]);
  if (!path) missing.push(`  ${variable} is not set. It is the path of ${what}.`);
  else if (!existsSync(path))
    missing.push(`  ${variable} is ${path}, which does not exist. It is the path of ${what}.`);
  else env[variable] = path;
}
if (missing.length > 0) fail(`These tests run programs that Tenure does not ship:\n${missing.join('\n')}`);

const jest = ['--testPathIgnorePatterns=/node_modules/', '--roots=e2e/operators', '--runInBand'];
await run(process.execPath, ['tools/test.mjs', '--isolated', ...jest, ...process.argv.slice(2)], { env });
