# The sentences that drafts are built from. `rubricate templates` writes them out to edit.
# A tone or a reading level replaces only the sentences that it names.
neutral:
  level: Your answer is at {level}.
  level_unsure: Your answer seems to be at {level}.
  top: Your answer reaches the top level.
  top_unsure: Your answer seems to reach the top level.
  top_close: There is nothing you need to add.
  strength:
    - You were right to say {quote}.
    - One thing that works is where you write {quote}.
    - You make a good point with {quote}.
  strength_unsure: "This part looks right: {quote}."
  top_strength:
    - The key part is {quote}.
    - You show it clearly with {quote}.
  helpful_words: The part that helped most is {quote}.
  wrong_arithmetic: "Check this {operation}: {quote}."
  wrong_quantity: "A number or a unit here needs checking: {quote}."
  wrong_conclusion: Check your conclusion, {quote}. Does it follow from the facts in the question?
  wrong_contradiction: "This statement does not seem right: {quote}."
  wrong_idea: Look again at {quote}.
  misconception: You seem to be assuming that {description}.
  misconception_with_verb: It seems that your answer {description}.
  misconception_named: "One thing needs another look: {description}."
  hint_question:
    - "Ask yourself: {hint}"
    - "For your next step, think about this: {hint}"
  hint: "Your next step: {hint}"
  missing_topic: A full answer says more about {topic}.
  missing_topic_too: Think about {topic} too.
  check_topic: Check what you have said about {topic}, and whether it is complete.
  ask_value: What value can you work out?
  ask_comparison: What comparison can you make?
  ask_reason: What is the reason?
  top_goal: A top answer {description}. Check yours against that.
  reread: "For your next step, go back to this part of the question and ask what you could add: {part}"
  add_more: For your next step, look for a point that the question calls for and that you have not made yet.
  recheck: "Check this against what you have learned, as it may not be right: {quote}."
  check: For your next step, check each of your statements, and make sure that together they answer every part of the question.
  check_task: "For your next step, check each of your statements, and see how fully you have done this part: {part}"
  start: Reread the question, then try again with one clear point and your reason for it.
  blank: There is no answer here yet. Write down what you think, even if you are unsure, and give a reason.
  stuck: It is fine to be unsure. Start with one thing that the question tells you, and build from there.
  off_topic: This does not seem to answer the question yet. Read it again and write about what it asks.
  copied: This mostly repeats the question. Now give your own answer to it, in your own words.
  keywords: These words need joining up. Put them into full sentences that show how they connect.
  exam_points: You earned {points}.
  exam_points_unsure: Your provisional mark is {points}.
  exam_blank: No answer was given.
  exam_wrong: "You wrote {quote}. Expected instead: {expected}"
  exam_compare: "Compare {quote} with what was expected: {expected}"
  exam_misconception: "The mistake: {description}"
  exam_expected: "Expected: {expected}"
  exam_reference: "An answer for full marks: {expected}"
  exam_earned: "Earned ({points} of {max_points}): {description}."
  exam_partial: "Expected, and partly earned ({points} of {max_points}): {description}."
  exam_missed: "Expected, and not earned ({points} of {max_points}): {description}."
  exam_deducted: "Deducted ({points} of up to {max_points}): {description}."
  exam_estimate: The split between these parts is an estimate.
  essay_strength: One of your strongest sentences is {quote}.
  essay_stray: One passage seems to leave the topic. Tie it to your subject, or take it out.
  trait_best: Your strongest area is {trait}.
  trait_next: The area to work on next is {trait}.
  trait_strong: This is a strength of your essay.
  advice_content: Develop your ideas further, with a detail, an example or a reason for each main point.
  advice_focus: Reread the task, and check that every paragraph helps to answer it.
  advice_organisation: Give each main idea its own paragraph, and show how it follows from the one before.
  advice_vocabulary: Look for general words that you repeat, and put more exact ones in their place.
  advice_sentences: Read your essay aloud, and vary how your sentences begin and how long they run.
  advice_conventions: Proofread for spelling, capitals and punctuation.
  advice_voice: Picture your reader, and let your own view of the subject come through.
  advice_other: Read what the rubric asks for under {trait}, and revise with only that in mind.
  check_spelling: Check the spelling of {words}.
  rose: Your answer went up from {before} to {level}.
  fell: This version is at {level}, and the earlier one was at {before}.
  same: Your answer is still at {level}.
  changed_unsure: This version seems to be at {level}, and the earlier one at {before}.
  same_unsure: Your answer still seems to be at {level}.
  new_error: "This is new, and it needs checking: {quote}."
  gained: Adding {quote} filled a gap.
  gained_too: So did {quote}.
  dropped: You have moved away from a mistaken idea.
  lost: Your earlier version had a good point that is worth putting back, {quote}.
  notice: This feedback is automatic, and it can be wrong. If you disagree, show your teacher.
  notice_unsure: This feedback is automatic, and the computer is unsure about this one. Ask your teacher.
  unchanged: This is the same answer as before.
warm:
  top:
    - Well done! Your answer reaches the top level.
    - Great work. Your answer reaches the top level.
  top_close: Keep explaining your thinking like this.
  strength:
    - I like that you wrote {quote}.
    - You are on the right track with {quote}.
    - You made a good point with {quote}.
  hint_question:
    - "Here is a question to help you: {hint}"
    - "To take it further, ask yourself: {hint}"
  hint: "Here is something to try next: {hint}"
  blank: I don't see an answer here yet. Have a go, even if you are unsure, and tell me your reason.
  stuck: It's okay not to be sure yet. Start with one thing that the question tells you, and build from there.
  rose: Nice progress! Your answer went up from {before} to {level}.
direct:
  top_close: Nothing to add.
  strength: Keep {quote}.
  top_strength: The key part is {quote}.
  misconception: Rethink the idea that {description}.
  hint_question: "Next: {hint}"
  hint: "Next: {hint}"
  reread: "Next, reread this and add what is missing: {part}"
  add_more: Next, add a point that you have not made yet.
  recheck: Next, check {quote}.
  check: Next, check each statement, and answer every part of the question.
  check_task: "Next, check your answer against this: {part}"
  blank: No answer given. Write what you think, with a reason.
  stuck: Start with one thing that the question tells you.
  off_topic: This does not answer the question. Reread it and try again.
simple:
  level: You got {level}.
  level_unsure: This looks like {level}.
  missing_topic: Say more about {topic}.
  check_topic: Did you say enough about {topic}?
  wrong_quantity: "Check the numbers here: {quote}."
  wrong_conclusion: You said {quote}. Do the facts show that?
  wrong_contradiction: "This part may be wrong: {quote}."
  top: You got the top level!
  top_close: Keep it up.
  strength: "This part is good: {quote}."
  top_strength: "This is the best part: {quote}."
  helpful_words: "This part helped most: {quote}."
  misconception: You seem to think that {description}. Is that so?
  hint_question: "Now think: {hint}"
  hint: "Now try this: {hint}"
  reread: "What more can you say? Read this part again: {part}"
  add_more: Now try to add one more point.
  recheck: "Check this part: {quote}."
  check: Read the question again. Did you do each part? Check your work.
  check_task: "Check your work. Did you do all of this? {part}"
  top_unsure: This looks like a top answer.
  start: Read the question again. Say what you think, and say why.
  blank: There is no answer yet. Have a go! Say what you think, and say why.
  stuck: It is okay not to know yet. Start with one thing the question tells you.
  off_topic: This is not what the question asks. Read it again and have a go.
  copied: This is a copy of the question. Now say what you think.
  keywords: Put these words in a full sentence.
  essay_strength: "This is a good sentence: {quote}."
  essay_stray: One part is not about the topic. Can you take it out?
  trait_best: You did best in {trait}.
  trait_next: Now work on {trait}.
  trait_strong: You did this well.
  advice_content: Say more about each idea. Add an example or a reason.
  advice_focus: Read the task again. Does each part of your essay fit it?
  advice_organisation: Put each big idea in its own paragraph.
  advice_vocabulary: Find a word that you use a lot. Try a better one.
  advice_sentences: Start your sentences in different ways.
  advice_conventions: Check your spelling, capitals and full stops.
  advice_voice: Say what you think and feel.
  advice_other: Ask your teacher how to do better in {trait}.
  gained: "This new part is good: {quote}."
  gained_too: "So is this: {quote}."
  lost: "Put this good part back: {quote}."
