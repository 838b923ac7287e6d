/** One way in which a credential appears in an error message. */
export interface CredentialPattern {
  /**
   * Its first group is the credential, and it never matches the empty text. A group inside a lookahead lets the next
   * match begin within that value.
   */
  regex: RegExp;
  /** Whether this match is ordinary text after all. `after` is the text that follows it. */
  unless?: (value: string, after: string) => boolean;
}

const { raw } = String;
const anyCase = (source: string): RegExp => new RegExp(source, 'dgi');
const exactCase = (source: string): RegExp => new RegExp(source, 'dg');

// How the name of a setting ends, as in `DB_PASSWORD`, `clientSecret` and `X-Amz-Signature`.
// A password's name may go on, as in `PASSWORD_DB`, unless the rest says where the password is kept or what it must be like.
const QUALIFIER = raw`(?:s|\d+|hash|_(?!file|path|name|ref|key|secret|policy|length|auth|encryption)[a-z0-9]{1,20})?`;
const PASSWORD = raw`(?:pass(?:word|wd|phrase|code)${QUALIFIER}|pwd|requirepass|masterauth|(?<![a-z])(?:pass|pw))`;
const KEY = raw`(?:api|access|account|secret|private|signing|encryption|license|master|client|app|auth|subscription|shared|admin|tls)[ ._-]?key(?:[_-]?(?:data|base))?`;
const TOKEN = raw`(?:token|client[ _-]secret|${KEY})`;
const NAME = raw`(?:${PASSWORD}|${TOKEN}|secret(?:[_-]?(?:id|string|value))?|credentials?|signature|session[_-]?id|dockerconfigjson|_pat|(?<![a-z])(?:sig|auth|jwt|psk|bearer))`;

// Quotes may be escaped, once for each time that an error was wrapped as JSON. A value that is never closed was cut short.
const ENCODED_QUOTE = raw`(?:&quot;|&#34;|\\{1,4}u0022|%22)`;
const QUOTE = raw`(?:\\{0,7}["']|${ENCODED_QUOTE})`;
const QUOTED_VALUES = [
  raw`"((?:\\[^]|[^"\\])+)`,
  raw`'((?:\\[^]|''|[^'\\])+)`,
  raw`\\"((?:\\\\\\"|(?!\\")[^])+)`,
  raw`\\{2,7}"((?:(?!\\+")[^])+)`,
  raw`${ENCODED_QUOTE}((?:(?!${ENCODED_QUOTE})[^])+)`,
];
/** Runs to the next space, because a password may hold any punctuation, but leaves what closes the sentence. */
const BARE_VALUE = raw`(?!${QUOTE})(\S*[^\s.,;:)\]}"'\\])`;

const quotedAfter = (before: string, unless?: CredentialPattern['unless']): CredentialPattern[] =>
  QUOTED_VALUES.map((value) => ({ regex: anyCase(`${before}(?=${value})`), ...(unless && { unless }) }));
const bareAfter = (before: string, unless?: CredentialPattern['unless']): CredentialPattern => ({
  regex: anyCase(`${before}(?=${BARE_VALUE})`),
  ...(unless && { unless }),
});

/** Errors are chained with colons, as in `cannot get token: connection refused`, so a word there is no value. */
const isWord = (value: string): boolean =>
  /^(?:[A-Z]{0,4}[a-z]{1,14}(?:[A-Z]{1,4}[a-z]{1,14})*(?:'t)?|[A-Z]{1,4}|\d{1,3}|oauth2|x509|AADSTS\d+|invalid_[a-z]+)$/.test(
    value,
  );

/** A password may itself be a word, so only the words that usually begin an error are kept after `password:`. */
const beginsError = (value: string): boolean =>
  /^(?:an?|access|cannot|connection|context|could|dial|empty|error|failed|field|forbidden|invalid|key|missing|must|no|not|permission|pq|required|rpc|secrets?|sql|the|timeout|too|unable|unauthorized|yes)$/i.test(
    value,
  );

/** `secret` is as often followed by the name of a Secret, which the reader needs. */
const namesSecret = (value: string, after: string): boolean =>
  /^[a-z0-9.-]+\/[a-z0-9.-]+$/.test(value) || /^\\*["']? (?:(?:is |was )?not found|does not exist)/.test(after);

/** Generated keys change case every few characters. Words, names, hashes and UUIDs do not. */
function looksRandom(value: string): boolean {
  return [value, ...value.split(/[/_=-]/)].some((part) => {
    const lowerRuns = part.match(/[a-z]+/g) ?? [];
    const lower = lowerRuns.join('').length;
    const upper = part.replace(/[^A-Z]/g, '').length;
    const isMixed = lowerRuns.length >= 4 && upper >= part.length / 6 && lower / lowerRuns.length <= 2.7;
    return part.length >= 14 && isMixed && !/^(?:[A-Z][a-z]+)+$/.test(part);
  });
}

/** The user of a login, which is not the prefix of an identity such as `serviceAccount:ci@shop.iam.example.com`. */
const USER = raw`(?<![\w.-]|User \\?")(?!(?:oidc|serviceAccount|mailto):)[\w.-]+`;

export const ADDRESSES: CredentialPattern[] = [
  // A user alone may be a token. A password may hold an unescaped `/` or `@`, so it runs to the last `@`.
  { regex: anyCase(raw`:(?:\\?/){2}([^\s/"]+)@`), unless: (user) => user === 'git' },
  { regex: anyCase(raw`:(?:\\?/){2}([^\s/:"]*:(?:\\"|[^\s"])*)@(?!sha\d+:)`) },
  // A password that holds a space.
  { regex: anyCase(raw`://([^\s/:"]*:(?!\d+\b)[^\s"@/]+ [^"@\n]{0,60})@`) },
  // Go cannot parse a URL whose password holds `#`, `/` or `?`. It takes the start of the password for a port, and says so.
  { regex: exactCase(raw`invalid port \\*":([^]*?)(?:\\*" after|\\*"?$)`) },
  { regex: exactCase(raw`parse \\*"[\w+]+://([^\s/:"]*:[^"]*?)\\*":(?: invalid|$)`) },
  { regex: anyCase(raw`%3A%2F%2F([^\s"&]+)%40`) },
  // Without a scheme: `user:password@tcp(db)/shop` and `user:password@db:5432`. `oidc:alice@example.com` is a user.
  { regex: anyCase(raw`${USER}:(?!//|map\[)([^\s"]+)@(?!sha\d+:)(?:(?:tcp\d?|unix)?\(|[\w.-]*(?::\d|/\w))`) },
  // With only a host after it, a password is told from a mail address by its digits or punctuation.
  { regex: anyCase(raw`${USER}:(?!//|map\[)([^\s"]+)@(?!sha\d+:)\w`), unless: (value) => /^[a-z.:-]+$/i.test(value) },
  { regex: anyCase(raw`:oracle:\w+:([^\s"]+)@`) },
  { regex: anyCase(raw`[?&](?:key|code|sig|[\w-]{0,30}(?:token|password))=([^\s"&]+)`) },
];

/** For a connection string or a query, such as `Server=db;Password=x`. In an error message, `SETTINGS` finds the same. */
export const CONNECTION_STRINGS: CredentialPattern[] = [
  { regex: anyCase(raw`(?:${PASSWORD}|${TOKEN}|secret|signature) *= *("[^"]*"?|'[^']*'?|\{[^}]*\}?|[^\s;&]+)`) },
];

const HEADERS: CredentialPattern[] = [
  bareAfter(raw`\bBearer(?:\s+|%20)(?:${QUOTE})?`, (value) =>
    /^(?:tokens?|credentials?|auth[a-z]*|header|scheme|(?:realm|error)=.*)$/i.test(value),
  ),
  {
    regex: anyCase(raw`\bBasic +([a-z0-9+/]{4,}=*)`),
    unless: (value) => !/^[^\p{C}\ufffd]*:[^\p{C}\ufffd]*$/u.test(Buffer.from(value, 'base64').toString()),
  },
  // With no scheme before the credential, and with any.
  ...['', '[a-z]+ +'].map((scheme) =>
    bareAfter(raw`authorization(?:${QUOTE})?[:=]\s*\[?(?:${QUOTE})?${scheme}`, isWord),
  ),
  { regex: anyCase(raw`\bcookie(?:${QUOTE})?[:=] ?\[?(?:${QUOTE})?([\w.-]+=[^\s"]+(?: [\w.-]+=[^\s"]+)*)`) },
];

/** What stands before the value of a container's variable, in JSON, in YAML and as Go prints it. */
const VARIABLE = raw`${NAME}(?:${QUOTE})?[,\s]\s*(?:${QUOTE})?value(?:${QUOTE})?: ?`;

/** A short flag means a password only to some programs. */
const PASSWORD_FLAGS = [
  raw`(?:mysql|mariadb)[\w-]*\b.{0,200}? -p`,
  raw`(?:sshpass|mongo\w*|sqlcmd|login)\b.{0,200}? -p +`,
  raw`(?:redis|valkey)-cli\b.{0,200}? -a +`,
  raw`ldap\w+\b.{0,200}? -w +`,
];

const SETTINGS: CredentialPattern[] = [
  ...quotedAfter(raw`${NAME}(?:${QUOTE})?\s*(?::|%3A|=>?)\s*\[?`, namesSecret),
  bareAfter(raw`${NAME}(?: *=(?! )| += +|%3D)`, namesSecret),
  { regex: anyCase(raw`${PASSWORD}=(\{[^}]*\}?)`) },
  // Go prints a struct as `{User:ci Password:x}`. In an ARN or a ServiceAccount's user name, a colon comes before too.
  bareAfter(raw`${NAME}(?<!:[\w.-]{1,80})(?:${QUOTE})?:(?!//)`, namesSecret),
  bareAfter(raw`${PASSWORD} *:\s+(?:[|>][+-]?\s+)?`, beginsError),
  bareAfter(raw`${NAME}(?:${QUOTE})?:\s+`, (value, after) => isWord(value) || namesSecret(value, after)),
  // Prose and SQL: `invalid token "x"`, `CREATE ROLE ci PASSWORD 'x'`.
  ...quotedAfter(raw`(?:${PASSWORD}|${TOKEN}|IDENTIFIED (?:WITH \w+ )?BY) `, namesSecret),
  bareAfter(
    raw`(?:${PASSWORD}|${TOKEN}|IDENTIFIED BY) (?:is |was )?`,
    (value) => !/^(?=.*\d)(?=.*[a-z])[^/:=]{6,}$/i.test(value),
  ),
  // The API server's own validation errors.
  ...quotedAfter(raw`${NAME}\]?: (?:Invalid|Unsupported|Duplicate) value: `),
  // An environment variable of a container, and the contents of a Secret.
  ...quotedAfter(VARIABLE),
  bareAfter(`${VARIABLE}(?! )`),
  { regex: anyCase(raw`"value\\*": ?\\*"((?:\\[^"]|[^"\\])+)\\*", ?\\*"name\\*": ?\\*"\w*${NAME}\\*"`) },
  { regex: exactCase(raw`[\[ ](?:data|stringData):map\[([^\]]+)`) },
  { regex: exactCase(raw`stringData:\n +(.+(?:\n +.+)*)`) },
  { regex: exactCase(raw`"(?:data|stringData)\\*": ?(?:\{|map\[)((?:"(?:\\[^]|[^"\\])*"|[^}\]])+)`) },
  // A Secret as Python and Java print it, a login as a Python tuple, and a value as Go prints bytes.
  { regex: exactCase(raw`(?:'(?:data|stringData|string_data)': ?|\b(?:data|stringData)=)\{([^}]+)`) },
  { regex: anyCase(raw`${NAME} ?= ?\((['"][^)]*)`) },
  { regex: anyCase(raw`${NAME}(?:${QUOTE})?[:=] ?\[(\d{1,3}(?: \d{1,3})+)`) },
  { regex: anyCase(raw`${NAME}>([^<]+)</`) },
  // Command lines.
  bareAfter(raw`--[a-z-]{0,40}${NAME} +(?!-)`, beginsError),
  ...quotedAfter(raw`--[a-z-]{0,40}${NAME}(?: +|${QUOTE}, ?)`),
  ...PASSWORD_FLAGS.flatMap((flag) => [bareAfter(raw`\b${flag}`), ...quotedAfter(raw`\b${flag}`)]),
  bareAfter(raw` (?:-u|--user)[ =](?:${QUOTE})?[^\s:]+:`),
];

const SHAPES: CredentialPattern[] = [
  { regex: exactCase(raw`(-----BEGIN [A-Z ]*PRIVATE KEY[^]*?(?:-----END [A-Z ]*-----|$))`) },
  // A JSON Web Token, and PEM in base64.
  { regex: exactCase(raw`\b(eyJ[\w-]{8,}(?:\.[\w-]+){0,4}=*|LS0tLS1CRUdJTi[\w+/]*=*)`) },
  // AWS, Google, GitHub, GitLab, Slack, Vault, DigitalOcean, Stripe and age, whose keys may be all in one case.
  {
    regex: exactCase(
      raw`\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:AIza|ya29\.|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt|ft|oas|soat|agent)-|xox[a-z]-|xapp-|hv[sbr]\.|do[opr]_v1_|[sr]k_(?:live|test)_|AGE-SECRET-KEY-)[\w.-]{9,}\w)`,
    ),
  },
  { regex: exactCase(raw`hooks\.slack\.com/services/([\w/]+)`) },
  // Many makers put a prefix and an underscore before a long number. No name in Kubernetes has an underscore.
  { regex: exactCase(raw`[a-z]_([a-f0-9]{32,})`) },
  { regex: exactCase(raw`([\w+/~-]{20,}=*)`), unless: (value) => !looksRandom(value) },
];

export const CREDENTIAL_PATTERNS = [...ADDRESSES, ...HEADERS, ...SETTINGS, ...SHAPES];
