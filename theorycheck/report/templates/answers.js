// Marking the answer to an exercise, as report/answers.py does. The page carries that module's spellings.
const FUNCTIONS = { sqrt: Math.sqrt, exp: Math.exp, log: Math.log, ln: Math.log, ceil: Math.ceil };

function inPython(typed, spellings) {
  let text = typed.replace(/[⁻⁰¹²³⁴-⁹]+/g, "^$&").normalize("NFKC").toLowerCase();
  for (const [pattern, replacement] of spellings) {
    text = text.replace(new RegExp(pattern, "g"), replacement.replaceAll("\\", "$"));
  }
  return text.trim();
}

// The value of some arithmetic, with Python's order of operations. NaN if it is anything else.
function evaluated(text) {
  const tokens = text.match(/(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[a-z]+|\*\*|\S/g) ?? [];
  const take = (...wanted) => wanted.includes(tokens[0]) && tokens.shift();

  function sum() {
    let value = product();
    for (let sign; (sign = take("+", "-")); ) value += sign === "+" ? product() : -product();
    return value;
  }
  function product() {
    let value = signed();
    for (let sign; (sign = take("*", "/")); ) value = sign === "*" ? value * signed() : value / signed();
    return value;
  }
  function signed() {
    if (take("-")) return -signed();
    if (take("+")) return signed();
    const base = atom();
    return take("**") ? base ** signed() : base;
  }
  function atom() {
    const name = take(...Object.keys(FUNCTIONS));
    if (!take("(")) return name ? NaN : take("e") ? Math.E : Number(tokens.shift());
    const inside = sum();
    return !take(")") ? NaN : name ? FUNCTIONS[name](inside) : inside;
  }

  const value = sum();
  return tokens.length ? NaN : value;
}

function mark(typed, answer, spellings) {
  const areEqual = (a, b) => Math.abs(a - b) <= 1e-9 * Math.abs(b);
  const rounded = (x, digits) => Number(x.toPrecision(Math.min(digits, 17)));
  const text = inPython(typed, spellings);
  const given = text.length > 200 ? NaN : evaluated(text);
  if (!Number.isFinite(given)) return "unread";
  if (areEqual(given, answer)) return "right";
  const decimal = text.match(/^-?(\d*\.?\d*)(?:e[-+]?\d+)?$/);
  const digits = decimal ? decimal[1].replace(".", "").replace(/^0+/, "").length : 0;
  const eitherWay = [answer * (1 - 1e-12), answer * (1 + 1e-12)];
  if (!digits || !eitherWay.some((x) => areEqual(given, rounded(x, digits)))) return "wrong";
  return digits >= 2 && !areEqual(answer, rounded(answer, 4)) ? "right" : "rounded";
}
