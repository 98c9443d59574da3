// Expressions on one object, one to a line, by what becomes of them.

const lines = (text) => text.raw[0].trim().split(/\n+/);
const string = (more) => ({ type: "string", maxLength: 50, ...more });
const integer = { type: "integer" };
const object = (properties, more) => ({ type: "object", properties, ...more });
const list = (items, more) => ({ type: "array", maxItems: 5, items, ...more });
const set = (items) => list(items, { "x-kubernetes-list-type": "set" });
const map = (values) => ({ type: "object", maxProperties: 5, additionalProperties: values });
const keyed = (key) =>
  list(object({ [key]: string(), n: integer }, { required: [key] }), {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": [key],
  });
const open = { "x-kubernetes-preserve-unknown-fields": true };
const either = { "x-kubernetes-int-or-string": true, maxLength: 50 };
const pair = (name, n) => ({ name, n });

/** Each field's schema and value. */
const fields = {
  int: [integer, 3],
  big: [integer, 9_007_199_254_740_993n],
  double: [{ type: "number" }, 2],
  text: [string(), "héllo 😀"],
  bad: [string(), "(["],
  absent: [string()],
  nothing: [string({ nullable: true }), null],
  port: [either, 80],
  share: [either, "50%"],
  bytes: [string({ format: "byte" }), "aGk="],
  slashed: [string({ format: "byte" }), "a/8="],
  time: [string({ format: "date-time" }), "2024-03-10T01:30:00.25+02:00"],
  day: [string({ format: "date" }), "2024-02-29"],
  wait: [string({ format: "duration" }), "1h30m"],
  days: [string({ format: "duration" }), "2 days"],
  ints: [list(integer), [3, 1, 2]],
  doubles: [list({ type: "number" }), []],
  words: [list(string()), ["b", "a"]],
  holes: [list(string({ nullable: true })), ["a", null]],
  set: [set(string()), ["a", "b"]],
  wholes: [set({ type: "number" }), [1]],
  // An apply cannot hold a set of objects, so this one is a default.
  things: [
    { ...set(object({ n: integer }, { "x-kubernetes-map-type": "atomic" })), default: [{ n: 1 }] },
  ],
  pairs: [
    list(keyed("name")),
    [
      [pair("a", 1), pair("b", 2)],
      [pair("b", 2), pair("a", 1)],
      [pair("b", 5), pair("c", 6)],
    ],
  ],
  homes: [keyed("namespace"), [{ namespace: "a" }, { namespace: "b" }]],
  labels: [map(string()), { a: "x", "b-c": "y", constructor: "z" }],
  gaps: [map(string({ nullable: true })), { a: null }],
  inner: [object({ a: object({ b: integer }), c: object({ d: integer }) }), { a: { b: 1 } }],
  loose: [
    list(object({ n: integer }, open)),
    [
      { n: 1, x: 1 },
      { n: 1, x: 2 },
      { n: 1, y: 1 },
    ],
  ],
  untyped: [open, 1],
  embedded: [
    { type: "object", "x-kubernetes-embedded-resource": true, ...open },
    { apiVersion: "v1", kind: "Pod", metadata: { name: "p", labels: { a: "b" } } },
  ],
  namespace: [integer, 1],
  "a-b.c/d": [integer, 2],
  x__y: [integer, 3],
};

const column = (i) =>
  Object.fromEntries(Object.entries(fields).map(([name, each]) => [name, each[i]]));
export const [properties, values] = [column(0), column(1)];

/** These are true. */
export const holding = lines`
type(self.int) == int && self.int / 2 == 1 && -7 % 3 == -1
self.big == 9007199254740993 && self.big - 1 != self.big
type(self.double) == double && self.double / 4.0 == 0.5
self.int < 3.5 && self.double >= 2 && 1u < self.int
type(self.port) == int && self.port == 80 && self.port == 80.0 && self.port != '80'
type(self.share) == string && self.share.endsWith('%')
self.share > 1 || true
!(self.share > 1 && false)
self.bytes == b'hi' && size(self.bytes) == 2 && string(self.bytes) == 'hi'
self.time == timestamp('2024-03-09T23:30:00.250Z') && type(self.time) == google.protobuf.Timestamp
string(self.time) == '2024-03-10T01:30:00.25+02:00'
self.time.getHours() == 23 && self.time.getHours('-08:00') == 15 && self.time.getMinutes('Asia/Kolkata') == 0
self.time.getDayOfYear() == 68 && self.time.getDayOfMonth() == 8 && self.time.getDate() == 9 && self.time.getDayOfWeek() == 6
self.time.getFullYear() == 2024 && self.time.getMonth() == 2 && self.time.getMilliseconds() == 250
self.day + duration('24h') == timestamp('2024-03-01T00:00:00Z') && self.time - self.day > duration('200h')
timestamp(86400) == timestamp('1970-01-02T00:00:00Z') && int(timestamp(5)) == 5
self.wait == duration('90m') && self.wait.getMinutes() == 90 && self.days == duration('48h')
duration('1.5s').getMilliseconds() == 1500 && string(duration('1m0.5s')) == '60.5s' && int(duration('1s')) == 1000000000
int('-12') == -12 && int('+1') == 1 && int(2.9) == 2 && uint('7') == 7u && double('1e3') == 1000.0 && bool('T')
string(2.0) == '2' && string(0.00001) == '1e-05' && string(123456.5) == '123456.5'
string(1e6) == '1e+06' && string(1e21) == '1e+21'
type(self) == map && type(self.ints) == list && type(null) == null_type && type(int) == type
'\uffff' < '😀' && r'\d' == '\\d' && '''a'b''' == "a'b" && 'a.?b//c[?' == 'a.' + '?b/' + '/c[' + '?'
true // a comment with a ' and a (

has(self.int) && !has(self.absent) && !has(self.nothing) && !has(self.inner.c)
self.__namespace__ == 1 && self.namespace == 1 && has(self.namespace)
self.a__dash__b__dot__c__slash__d == 2 && self.x__underscores__y == 3
self.labels.a == 'x' && self.labels['b-c'] == 'y' && 'a' in self.labels && !('z' in self.labels)
self.labels.constructor == 'z' && !has(self.labels.toString) && size(self.labels) == 3
'a' in self.gaps && has(self.gaps.a) && dyn(self.gaps.a) == null && dyn(self.holes[1]) == null
self.inner != null && self.inner.a == self.inner.a && dyn(self.inner).size() == 1 && 'a' in dyn(self.inner)
self.loose[0] != self.loose[1] && self.loose[0] == self.loose[2]
self.embedded.kind == 'Pod' && self.embedded.metadata.name == 'p' && !has(self.embedded.metadata.generateName)
{'a': 1} == {'a': 1} && {'a': 1} != {'a': 2} && {1: 'a'}[1] == 'a' && {}.size() == 0 && {'a': 1, 'a': 2}.a == 2

self.set == ['b', 'a'] && ['b', 'a'] != self.set && self.set != ['a'] && self.words != ['a', 'b']
self.set + ['c', 'a', 'c'] == ['c', 'b', 'a'] && size(self.words + self.words) == 4
self.wholes != self.wholes
self.pairs[0] == self.pairs[1] && self.pairs[0] != self.pairs[2]
(self.pairs[0] + self.pairs[2]).map(p, p.n) == [1, 5, 6]
self.homes != self.homes

self.ints.all(i, i > 0) && self.ints.exists(i, i == 2) && self.ints.exists_one(i, i > 2)
self.ints.filter(i, i > 1).map(i, i * 2) == [6, 4] && self.ints.map(i, i > 1, [i]) == [[3], [2]]
self.ints.map(i, self.ints.filter(j, j < i)) == [[1, 2], [], [1]]
self.ints.exists(i, 6 / (i - 3) == -6) && !self.ints.all(i, 6 / (i - 3) == -6)
self.labels.all(k, self.labels[k].size() == 1) && self.ints.all(self, self > 0)
self.ints.all(i, v, self.ints[i] == v) && self.labels.exists(k, v, k == 'a' && v == 'x')
self.ints.existsOne(i, v, i == v) == false && self.ints.exists_one(i, v, v == 3)
self.ints.all(each, first, self.ints.exists(target, second, each == target && first == second))
self.ints.transformList(i, v, i + v) == [3, 2, 4] && self.ints.transformList(i, v, i > 0, v) == [1, 2]
self.words.transformMap(i, v, v + '!') == {0: 'b!', 1: 'a!'} && self.labels.transformMap(k, v, k == 'a', 1) == {'a': 1}
self.words.transformMapEntry(i, v, {v: i}) == {'a': 1, 'b': 0} && self.words.transformMapEntry(i, v, i > 0, {v: i}) == {'a': 1}

self.?int.hasValue() && self.?int.value() == 3 && self.?absent.orValue('no') == 'no' && !self.?nothing.hasValue()
self.?inner.a.b.orValue(0) == 1 && self.inner.?c.d.orValue(0) == 0 && self.?inner.?c.?d == optional.none()
has(self.?inner.a.b) && !has(self.?inner.c.d) && self.?namespace == optional.of(1)
self.labels[?'a'] == optional.of('x') && !self.labels[?'z'].hasValue() && self.?labels['a'].orValue('') == 'x'
self.ints[?0].value() == 3 && !self.ints[?9].hasValue() && !self.?ints[9].hasValue()
self.?absent.or(self.?text).value() == self.text && self.?int.orValue(1 / (self.int - 3)) == 3
self.?int.optMap(i, i + 1).value() == 4 && !self.?absent.optMap(s, size(s)).hasValue()
self.?inner.optFlatMap(i, i.?a).hasValue() && !self.?inner.optFlatMap(i, i.?c).hasValue()
[?self.?absent, 'a', ?optional.of('b')] == ['a', 'b'] && {?'a': self.?absent, ?'b': self.?bad} == {'b': '(['}
!optional.ofNonZeroValue('').hasValue() && !optional.ofNonZeroValue([]).hasValue() && optional.ofNonZeroValue(self.doubles).hasValue() && optional.ofNonZeroValue(self.wait).hasValue()
self.ints.first().value() == 3 && self.ints.last().value() == 2 && !self.doubles.last().hasValue()
[self.?absent, self.?bad].unwrapOpt() == ['(['] && optional.unwrap([self.?int]) == [3] && type(self.?int) == optional_type

size(self.text) == 7 && self.text.charAt(6) == '😀' && self.text.charAt(7) == '' && self.text.substring(1, 3) == 'él'
'😀a😀a'.indexOf('a') == 1 && '😀a😀a'.indexOf('a', 2) == 3 && 'a'.indexOf('a', 5) == -1 && ''.indexOf('a') == -1
'😀a😀a'.lastIndexOf('a') == 3 && '😀a😀a'.lastIndexOf('a', 2) == 1 && 'ab'.lastIndexOf('') == 2 && ''.lastIndexOf('a') == -1
'ÉA'.lowerAscii() == 'Éa' && self.text.upperAscii() == 'HéLLO 😀' && '\u0085 a\t'.trim() == 'a' && '\ufeffa'.trim() != 'a'
'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'a,b'.split(',', 0) == [] && 'a😀'.split('') == ['a', '😀'] && ''.split(',') == ['']
'aaa'.replace('a', '$&', 2) == '$&$&a' && 'ab'.replace('', '-') == '-a-b-' && ''.replace('', '-') == '-' && 'a'.replace('a', 'b', 0) == 'a'
self.words.join() == 'ba' && self.words.join(', ') == 'b, a' && strings.quote('a"\n\\') == r'"a\"\n\\"'
'%s %d%% %x %X %o %b'.format(['a', 1, 255, 'z', 8, true]) == 'a 1% ff 7A 10 1'
'%.2f %f %s'.format([1234.567, 0.5, 2.5]) == '1,234.57 0.500000 2.5'
'%e'.format([1234.5]) == '1.234500×10⁰³'
'%s %s %s'.format([self.words, {'b': 1.5, 'a': 2.0}, [self.wait]]) == '["b", "a"] {"a":2.000000, "b":1.500000} [duration("5400s")]'

self.text.matches('^h\\pL+') && matches('a', '(?i)A') && !'a\n'.matches('^a$') && '😀'.matches('^.$')
'a12b3'.find('[0-9]+') == '12' && 'a'.find('b') == '' && 'a12b3'.findAll('[0-9]') == ['1', '2', '3']
'a12b3'.findAll('[0-9]+', 1) == ['12'] && 'baab'.findAll('a*') == ['', 'aa', '']
self.ints.sum() == 6 && self.doubles.sum() + 0.5 == 0.5 && [self.wait, self.wait].sum() == duration('3h')
self.ints.min() == 1 && self.words.max() == 'b' && !self.ints.isSorted() && [self.day, self.time].isSorted()
[1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && self.words.indexOf('z') == -1
sets.contains(self.ints, [1, 1]) && sets.equivalent(self.words, self.set) && !sets.intersects(self.words, ['z'])

isURL('https://a.example/p') && isURL('/p') && isURL('mailto:a') && !isURL('a.example') && !isURL('') && !isURL('http://a b/')
url('HTTPS://u:p@A.example:80/a').getScheme() == 'https' && url('https://u@A.example:80/a').getHost() == 'A.example:80'
url('http://[::1]:8/').getHostname() == '::1' && url('http://[::1]:8/').getPort() == '8' && url('http://[::1]').getPort() == ''
url('http://a/b c/é!').getEscapedPath() == '/b%20c/%C3%A9%21' && url('http://a/b%2f!').getEscapedPath() == '/b%2f!' && url('http://a').getEscapedPath() == ''
url('/?a=1&a=b+c&d&e=%zz&f;g=1#h').getQuery() == {'a': ['1', 'b c'], 'd': ['']} && url('/a') == url('/a')

isIP('1.2.3.4') && isIP('::') && !isIP('01.2.3.4') && !isIP('::ffff:1.2.3.4') && !isIP('fe80::1%eth0') && !isIP('1.2.3')
ip('1.2.3.4').family() == 4 && ip('::1').family() == 6 && ip('::1') == ip('0::0:1') && ip('::1') != ip('0.0.0.1')
string(ip('2001:DB8:0:0:1:0:0:1')) == '2001:db8::1:0:0:1' && ip.isCanonical('1:0:2:3:4:5:6:7') && !ip.isCanonical('::A')
ip('127.9.0.1').isLoopback() && ip('::').isUnspecified() && ip('169.254.0.1').isLinkLocalUnicast() && ip('ff12::1').isLinkLocalMulticast()
ip('10.0.0.1').isGlobalUnicast() && !ip('255.255.255.255').isGlobalUnicast() && !ip('ff00::').isGlobalUnicast() && !ip('224.0.1.1').isLinkLocalMulticast()
isCIDR('10.0.0.1/8') && isCIDR('::/0') && !isCIDR('10.0.0.0/33') && !isCIDR('10.0.0.0/08') && !isCIDR('10.0.0.0')
cidr('10.0.0.1/8').containsIP('10.9.9.9') && !cidr('0.0.0.0/0').containsIP(ip('::1')) && cidr('10.0.0.1/8').ip() == ip('10.0.0.1')
cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
string(cidr('10.1.2.3/12').masked()) == '10.0.0.0/12' && cidr('::1/64').prefixLength() == 64 && cidr('::1/64') != cidr('::/64')

isQuantity('1.5Gi') && isQuantity('1e3') && !isQuantity('1GB') && !isQuantity(' 1') && !isQuantity('')
quantity('1Gi') == quantity('1024Mi') && quantity('1G').isLessThan(quantity('1Gi')) && quantity('2').compareTo(quantity('1999m')) == 1
quantity('1k').add(24).sub(quantity('1Ki')) == quantity('0') && sign(quantity('-1m')) == -1 && quantity('1').isGreaterThan(quantity('1').sub(1))
quantity('50k').asInteger() == 50000 && quantity('1.5k').isInteger() && quantity('1Gi').isInteger() && quantity('99Ti').isInteger()
!quantity('1000m').isInteger() && !quantity('1.5Gi').isInteger() && !quantity('100Ti').isInteger() && !quantity('10E').isInteger()
!quantity('500m').add(quantity('500m')).isInteger() && quantity('1').add(quantity('0m')).isInteger()
quantity('500m').asApproximateFloat() == 0.5 && quantity('1Ki').asApproximateFloat() == 1024.0

!format.dns1123Label().validate('a-1').hasValue() && format.dns1123Label().validate('a.b').value() == ['must not contain dots']
!format.dns1123SubdomainPrefix().validate('a.b-').hasValue() && format.dns1035Label().validate('1a').hasValue()
!format.qualifiedName().validate('a.b/C').hasValue() && !format.labelValue().validate('').hasValue() && format.uri().validate('a').hasValue()
format.named('uuid').value().validate('a').value() == ['does not match the UUID format'] && !format.named('constructor').hasValue()
format.date().validate('2023-02-29').hasValue() && !format.datetime().validate('2024-01-01T00:00:00Z').hasValue() && format.byte().validate('a').hasValue()

isSemver('1.2.3-a.1+b') && !isSemver('v1.2.3') && !isSemver('1.2') && !isSemver('1.02.3') && !isSemver('1.2.3-01') && !isSemver('1.2.3-')
isSemver('v1', true) && semver('v01.2', true) == semver('1.2.0') && !isSemver('1.2-a', true) && !isSemver('', true)
semver('1.2.3').major() == 1 && semver('1.2.3').minor() == 2 && semver('1.2.3').patch() == 3 && semver('1.0.0+a') == semver('1.0.0+b')
semver('1.10.0').isGreaterThan(semver('1.9.0')) && semver('1.0.0-a').isLessThan(semver('1.0.0')) && semver('1.0.0-a').compareTo(semver('1.0.0-a.1')) == -1
semver('1.0.0-2').isLessThan(semver('1.0.0-10')) && semver('1.0.0-10').isLessThan(semver('1.0.0-a'))
`;

/** These end in an error, which refuses the object in the same words. */
export const failing = lines`
self.absent == ''
self.nothing == ''
self.inner.c.d == 1
has(self.inner.c.d)
self.labels['z'] == ''
self.ints[3] == 1
self.ints[self.int - 4] == 1
self.?absent.value() == ''
self.share > 1
self.port.startsWith('8')
self.holes.all(s, s.size() > 0)
1 / (self.int - 3) == 0
1 % (self.int - 3) == 0
self.big * self.big > 0
uint(self.int) - 4u > 0u
int(self.text) == 0
int(self.text.substring(0, 0)) == 0
double(self.text) == 0.0
duration(self.text) == self.wait
self.text.substring(8) == ''
self.text.substring(2, 1) == ''
self.text.charAt(-1) == ''
self.doubles.min() == 0.0
self.slashed == b''
self.ints.transformMapEntry(i, v, {'a': v}).size() == 1
url(self.text).getHost() == ''
ip(self.text).family() == 4
cidr(self.text).prefixLength() == 4
quantity(self.port).isInteger()
self.port.lowerAscii() == ''
self.port.matches('8')
string(self.bytes + b'\xff') == ''
quantity(self.text).isInteger()
quantity('1m').asInteger() == 0
self.ints.exists_one(i, 6 / (i - 2) == 6)
`;

/** These end in an error whose words come from Go's parsers, or from a panic. */
export const failingInOtherWords = lines`
self.text.matches(self.bad)
self.text.find(self.bad) == ''
timestamp(self.text) == self.time
cidr('::/0').containsIP(self.text)
semver(self.text).major() == 1
self.things == self.things
`;

/** These do not compile, so their CRD is refused. */
export const refused = lines`
self.int === 3
self.int >
size(self.text > 1
self.int = 3
self.nmae == 1
has(self.inner.a.c)
self.?inner.z.hasValue()
self.ints.all(i, i.n > 0)
self.pairs[0].all(p, p.nmae == '')
self.untyped == 1
self.embedded.metadata.labels.a == 'b'
self.x__y == 3
self.text.length > 1
other == 1
self.int
self.port
self.int == 3.0
self.int + 1.0 > 1.0
self.text == 1
self.text != null
self.ints == null
self.inner.a == self.inner.c
self.?int == 3
self.?int.orValue('') == ''
self.int ? true : false
(self.int > 1 ? 1 : 'a') == 1
self.text && true
self.ints.all(i, i)
self.text.all(c, true)
self.inner.all(k, true)
self.inner['a'].b == 1
size(self.inner) == 1
self.ints['a'] == 1
1 in self.words
[1, 'a'].size() == 2
[1, self.port].size() == 2
{'a': 1, 'b': 'c'}.size() == 2
self.text.toLowerCase() == ''
self.text.reverse() == ''
self.text.startsWith(1)
self.words.sum() == ''
self.text.matches('(')
self.text.find('(?=a)') == ''
duration('1d') > self.wait
timestamp('2024-01-01') > self.time
int('a') == 1
9223372036854775808 > 1
has(self)
has(self.?int)
self.ints.all(i, i, true)
self.ints.all(1, true)
self.ints.sort() == [1]
quantity('1').sign() == 1
quantity('1') > quantity('2')
math.abs(1) == 1
cel.bind(a, 1, a == 1)
`;
