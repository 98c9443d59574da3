// The templates that a rewritten chart calls. Go's templates have no global variable, so each is
// handed a frame: the run's state, the way that led to it, and the items of the loops around it.
import { RANDOM, type Sort } from "./functions.js";

/** The value in which the state arrives. No template of the chart sees it. */
export const STATE_VALUE = "kubeloom.dev/state";
/** The kind of the document in which the state leaves. */
export const REPORT_KIND = "KubeloomRandomCalls";
export const FRAME = "$kubeloom";
/** What `.` would be, had the template not been handed a frame instead. */
export const DOT = "$kubeloomDot";

/** The functions that need a frame or give things in any order, beside the random ones. */
export const RELAYED = ["include", "tpl", "keys", "values"];

const frame = (state: string, site: string, items: string): string =>
  `dict "state" ${state} "site" ${site} "items" ${items}`;

/** The start of a frame for another template. Its dot comes last. */
export const frameFor = (site: string, from = FRAME): string =>
  `${frame(`${from}.state`, `(print ${from}.site " " ${site})`, `${from}.items`)} "kubeloomDot"`;

/** The first action of a loop's body. */
export const enterLoop = (key: string): string =>
  `${FRAME} := ${frame(`${FRAME}.state`, `${FRAME}.site`, `(append ${FRAME}.items (list ${key} .))`)}`;

const DECLARE = `${FRAME} := .}}{{${DOT} := .`;
const UNWRAP = `${DOT} = .kubeloomDot}}{{$ = ${DOT}`;
const HAS_FRAME = `and (typeIs "map[string]interface {}" .) (hasKey . "kubeloomDot")`;
/** For a caller that is not rewritten yet. Such a run is repeated. */
const SPARE_STATE = `(dict "pins" dict "texts" dict "counts" dict "calls" dict "missing" dict)`;
const SPARE = `${FRAME} = ${frame(SPARE_STATE, '""', "list")}`;

/** The first actions of each sort of template, without the outer braces. */
export const ENTER = {
  text: `${DECLARE}}}{{${UNWRAP}`,
  define: `${DECLARE}}}{{if ${HAS_FRAME}}}{{${UNWRAP}}}{{else}}{{${SPARE}}}{{end`,
  // All charts share `.Release`. The state is there only between two files.
  file:
    `${DECLARE}}}{{if ${HAS_FRAME}}}{{${UNWRAP}}}{{else if and (kindIs "map" .) (.Release).kubeloom}}` +
    `{{${FRAME} = ${frame(".Release.kubeloom", ".Template.Name", "list")} "release" .Release}}` +
    `{{$kubeloomVoid := unset .Release "kubeloom"}}{{else}}{{${SPARE}}}{{end`,
};

/** The last actions of a file. */
export const LEAVE_FILE = `{{with ${FRAME}.release}}{{$_ := set . "kubeloom" ${FRAME}.state}}{{end}}`;

const TIME = '"2006-01-02T15:04:05.999999999Z07:00"';
/** How a result `$made` becomes texts, and how the texts `$value` become a result. */
const FORMS: Partial<Record<Sort, [store: string, restore: string]>> = {
  number: ["list (toString $made)", "atoi (first $value)"],
  time: [`list ($made.Format ${TIME})`, `(toDate ${TIME} (first $value)).Local`],
  certificate: [
    "list $made.Cert $made.Key",
    "buildCustomCert (b64enc (first $value)) (b64enc (last $value))",
  ],
};

/** `include` gives only text, so a result is left in the state, and its key is printed. */
const give = (result: string): string => `{{$_ := set $frame.state "result" (${result})}}result`;

/** Each is called with a list of the frame, the site and the function's own arguments. */
const define = (name: string, body: string): string =>
  `{{define "kubeloom.${name}"}}{{$frame := first .}}{{$site := index . 1}}${body}{{end}}`;

function defineRandom(name: string, sort: Sort, arity: number): string {
  const [store, restore] = FORMS[sort] ?? ["list $made", "first $value"];
  const args = Array.from({ length: arity }, (_, at) => ` (index . ${at + 2})`).join("");
  const given = sort === "number" || sort === "hash" ? "toStrings (slice . 2)" : "list";
  return define(
    name,
    `{{$state := $frame.state}}{{$site = print $frame.site " " $site}}
    {{$count := add1 (get $state.counts $site)}}{{$_ := set $state.counts $site $count}}
    {{$id := print $site " #" $count}}{{$args := list${args} | toJson | sha256sum}}
    {{$pin := get $state.pins $id | default dict}}{{$value := $pin.value}}
    {{if or (not $value) (ne ($pin.args | default $args) $args)}}
      {{$made := ${name}${args}}}{{$value = ${store}}}
    {{end}}
    {{$items := list}}{{$labels := list}}
    {{range $frame.items}}{{$lines := include "kubeloom.item" . | splitList "\\n"}}
      {{$items = append $items (first $lines)}}{{$labels = append $labels (rest $lines)}}
    {{end}}
    {{$call := dict "id" $id "site" $site "items" $items "sort" "${sort}" "args" $args "value" $value}}
    {{$_ := set $call "labels" $labels}}{{$_ := set $call "given" (${given})}}
    {{$_ := set $state.calls (printf "%09d" (len $state.calls)) $call}}${give(restore)}`,
  );
}

/** The fields that name an item of a loop. The first that it has counts most. */
const NAME_FIELDS = "name username userName user login email id clientId";

const NEEDS_REWRITING = [...Object.keys(RANDOM), ...RELAYED, "template", "define", "block"];

const DEFINITIONS = [
  ...Object.entries(RANDOM).map(([name, [sort, arity]]) => defineRandom(name, sort, arity)),
  define("include", `{{include (index . 2) (${frameFor("$site", "$frame")} (index . 3))}}`),
  // A text that shows up only now is reported, and is rewritten for the next run.
  define(
    "tpl",
    `{{$text := index . 2}}{{$digest := sha256sum $text}}
    {{with get $frame.state.texts $digest}}
      {{tpl . (${frameFor("$site", "$frame")} (index $ 3))}}
    {{else}}
      {{if regexMatch \`(?s)\\{\\{.*\\b(${NEEDS_REWRITING.join("|")})\\b\` $text}}
        {{$_ := set $frame.state.missing $digest $text}}
      {{end}}
      {{tpl $text (index . 3)}}
    {{end}}`,
  ),
  // In Go's own order, the calls of a loop over these would change places from run to run.
  define(
    "keys",
    `{{$all := list}}{{range slice . 2}}{{$all = concat $all (keys .)}}{{end}}
    ${give("sortAlpha $all")}`,
  ),
  define(
    "values",
    `{{$all := list}}{{range index . 2}}{{$all = append $all .}}{{end}}${give("$all")}`,
  ),
  // Its lines are what `Call` has in `items`, and then in `labels`.
  `{{define "kubeloom.item"}}{{$item := last .}}{{$names := list $item}}
    {{if and (first .) (kindIs "string" (first .))}}{{$names = list (first .)}}
    {{else if typeIs "map[string]interface {}" $item}}{{$names = list}}
      {{range splitList " " "${NAME_FIELDS}"}}{{$name := get $item .}}
        {{if and $name (regexMatch "^(string|int|float)" (kindOf $name))}}
          {{$names = append $names (toString $name)}}
        {{end}}
      {{end}}
    {{end}}
    {{if kindIs "string" (first $names)}}={{sha1sum (first $names)}}
      {{range $names}}
        {{if not (regexMatch "\\n|[{]" .)}}{{"\\n"}}{{regexFind "^[^:=,;|]{0,63}" .}}{{end}}
      {{end}}
    {{else if regexMatch "^(int|float)" (kindOf $item)}}#{{$item}}
    {{else}}{{toJson $item | sha1sum}}{{end}}
  {{end}}`,
];

/** The template that helm must run first. */
export const FIRST = `${DEFINITIONS.join("").replace(/\n\s*/g, "")}
{{- $_ := get .Values "${STATE_VALUE}" | b64dec | mustFromJson | set .Release "kubeloom" }}
{{- $_ := unset .Values "${STATE_VALUE}" }}`;

/** The template that helm must run last. */
export const LAST = `apiVersion: v1
kind: ${REPORT_KIND}
metadata: { name: report }
report: "{{ pick .Release.kubeloom "calls" "missing" | mustToJson | b64enc }}"
`;
