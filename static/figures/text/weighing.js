// One set of experts combined by product, by mean and by learned weights, and those weights.
import { barX, ruleX, text } from "@observablehq/plot";
import { Chart } from "../../components/chart.js";
import { toCssColour } from "../../components/colours.js";
import { html } from "../../components/html.js";
import { Stats } from "../../components/readouts.js";
import { formatBits, listSizeStats, plotScores } from "./scores.js";

/** @param {Results["text.weighing"]} result */
const plotWeights = ({ weights }) => ({
  height: 44 + 19 * weights.length,
  marginLeft: 124,
  marginRight: 40,
  marginTop: 4,
  x: { label: "Weight", ticks: 3 },
  y: { label: null, tickSize: 0, domain: weights.map(({ expert }) => expert) },
  marks: [
    barX(weights, { x: "weight", y: "expert", fill: toCssColour("series-2") }),
    ruleX([0]),
    text(weights, {
      x: weights.map(({ weight }) => Math.max(0, weight)),
      y: "expert",
      text: weights.map(({ weight }) => formatBits(weight)),
      textAnchor: "start",
      dx: 5,
    }),
  ],
});

/** @param {{result: Results["text.weighing"]}} props */
export default function Weighing({ result }) {
  const scoreOptions = plotScores(result.scores, ({ label }) =>
    toCssColour(label === "Learned" ? "series-2" : "series-4"),
  );
  const stats = [
    ["Experts", result.weights.length],
    ["Their weights add up to", formatBits(result.total_weight)],
    ...listSizeStats(result),
  ];
  return html`
    <${Stats} items=${stats} />
    <div class="columns">
      <${Chart} title="One set of experts, combined three ways" options=${scoreOptions}>
        Only the weights differ: all 1, as in naive Bayes; all equal and adding up to 1; or learned while reading.
      <//>
      <${Chart} title="What each expert came to count for" options=${plotWeights(result)}>
        The final weights, averaged over the scored text. A negative weight takes back evidence that others have counted twice.
      <//>
    </div>`;
}
