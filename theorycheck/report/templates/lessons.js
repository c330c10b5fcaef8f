// The lessons' controls. This follows page.js in the same script, and uses its helpers.
const showOnly = (elements, index) => elements.forEach((element, i) => (element.hidden = i !== index));

for (const chain of all(".chain")) {
  chain.addEventListener("change", (event) => showOnly(all(".run", chain), Number(event.target.value)));
}

for (const explorer of all(".explorer")) {
  const update = () => {
    let index = 0;
    for (const slider of all("input", explorer)) {
      const values = slider.dataset.values.split(" ");
      slider.ariaValueText = slider.parentElement.querySelector("output").value = values[slider.value];
      index = index * values.length + Number(slider.value);
    }
    showOnly(all(".frame", explorer), index);
  };
  explorer.addEventListener("input", update);
  update();
}

for (const exercise of all(".exercise")) {
  const input = exercise.querySelector("input");
  const check = () => {
    const [top, bottom = 1, extra] = input.value.split("/").map((part) => (part.trim() ? Number(part) : NaN));
    const answer = Number(exercise.dataset.answer);
    const right = Math.abs(top / bottom - answer) <= Number(exercise.dataset.tolerance) * Math.abs(answer);
    const readable = Number.isFinite(top / bottom) && extra === undefined;
    exercise.querySelector("output").value = !readable ? "Give a number." : right ? "✓ Right." : "✗ Not yet.";
  };
  exercise.querySelector("button").addEventListener("click", check);
  input.addEventListener("keydown", (event) => event.key === "Enter" && check());
}
