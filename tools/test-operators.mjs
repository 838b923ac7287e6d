// `npm run test:operators [-- ARGUMENTS OF jest]`: the specs that run beside the real Capsule and temporal-operator.
import { CAPSULE, PROVIDER_KUBERNETES, TEMPORAL_OPERATOR, withPaths } from './operator-paths.mjs';
import { run } from './steps.mjs';

const optional = process.env.TENURE_TEST_PROVIDER_KUBERNETES ? PROVIDER_KUBERNETES : {};
const env = withPaths({ ...CAPSULE, ...TEMPORAL_OPERATOR, ...optional });
const jest = ['--testPathIgnorePatterns=/node_modules/', '--roots=e2e/operators', '--runInBand'];
await run(process.execPath, ['tools/test.mjs', '--isolated', ...jest, ...process.argv.slice(2)], { env });
