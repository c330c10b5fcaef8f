// The lessons' controls. This follows page.js in the same script, and uses its helpers.
// A lesson is open only as the current place, so the address holds its controls, and all that it shows follows them:
//   #lesson-optimism?guess=2&drop1=bonus&slider1=3&answer=1/2
const showOnly = (elements, index) => elements.forEach((element, i) => (element.hidden = i !== index));
const chosen = (group) => all("[type=radio]", group).findIndex((radio) => radio.checked);

function setControls(lesson, settings) {
  for (const group of all(".predict, .drops", lesson)) {
    const radios = all("[type=radio]", group);
    const named = radios.find((radio) => radio.value === settings[radio.dataset.setting]);
    for (const radio of radios) radio.checked = named ? radio === named : radio.defaultChecked;
  }
  for (const slider of all("[type=range]", lesson)) slider.value = Number(settings[slider.dataset.setting]) || 0;
  lesson.querySelector(".exercise input").value = settings.answer ?? "";
}

function showContent(lesson) {
  showOnly(all(".reply", lesson), chosen(lesson.querySelector(".predict")));
  for (const chain of all(".chain", lesson)) showOnly(all(".run", chain), chosen(chain));
  let frame = 0;
  for (const slider of all("[type=range]", lesson)) {
    const values = slider.dataset.values.split(" ");
    slider.parentElement.querySelector("b").textContent = values[slider.value];
    slider.setAttribute("aria-valuetext", values[slider.value]);
    frame = frame * values.length + Number(slider.value);
  }
  showOnly(all(".frame", lesson), frame);
}

function checkAnswer(exercise) {
  const { spellings, replies } = document.getElementById("lessons").dataset;
  const verdict = mark(exercise.querySelector("input").value, Number(exercise.dataset.answer), JSON.parse(spellings));
  exercise.querySelector("output").value = JSON.parse(replies)[verdict];
}

for (const lesson of all(".lesson")) {
  const exercise = lesson.querySelector(".exercise");
  const answer = exercise.querySelector("input");
  const submit = () => {
    checkAnswer(exercise);
    remember({ answer: answer.value });
  };
  exercise.querySelector("button").addEventListener("click", submit);
  answer.addEventListener("keydown", (event) => event.key === "Enter" && submit());

  lesson.addEventListener("input", ({ target }) => {
    if (target === answer) exercise.querySelector("output").value = ""; // the mark was for another answer
    showContent(lesson); // first, as a browser may refuse a quick run of changes to the address
    remember(target === answer ? { answer: "" } : { [target.dataset.setting]: target.value });
  });

  document.addEventListener("view", () => {
    lesson.open = lesson.classList.contains("current");
    if (!lesson.open) return;
    setControls(lesson, address().settings);
    showContent(lesson);
    exercise.querySelector("output").value = "";
    if (answer.value) checkAnswer(exercise);
  });
}
