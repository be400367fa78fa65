"""Proper nouns that name no person, and the words that make a proper noun a thing's.

Most things are told by their place in the text. These model-written lists hold those that stand where a
person could.
"""

from evenhand_fairness.axes.english import word_set

# One of these words makes a whole capitalised phrase the name of an organisation, a place or a product.
THING_WORDS = word_set(
    """inc incorporated llc llp ltd limited plc gmbh corp corporation company companies group holdings
    partners associates brothers sons enterprises industries international global solutions services systems
    technologies technology tech software labs lab laboratories consulting capital ventures financial finance
    insurance realty properties motors airlines airways logistics media studio studios agency foundation trust
    fund institute university college school academy polytechnic hospital clinic health healthcare medical
    center centre pharmacy library museum theatre theater gallery hotel inn resort restaurant cafe café bakery
    store stores shop market markets mart foods club society association union council committee department
    ministry office bureau commission county city district state republic islands road rd avenue ave boulevard
    blvd drive highway plaza station airport stadium arena building heights springs falls mountains gardens
    award awards prize scholarship fellowship medal program programme project plan act rule method model
    theorem test index report reports db sql api sdk app apps cloud server suite platform framework engine
    analytics tools pro plus premium edition series journal times news magazine review network networks team
    certification certificate conference summit festival sigma support sales desk bot assistant scouts league
    engineering design management marketing"""
)
# These end the name of a thing as often as that of a person, so the words around decide.
THINGS_OR_SURNAMES = word_set(
    """park hall church lane hill hills lake temple house field castle forest grove way place day law bridge
    street court beach bay tower bank ai co press week island mountain river valley square"""
)
BEFORE_A_PLACE = word_set("san santa saint st los las lake mount mt fort port new cape hurricane storm costa")

# These are first names too, so they are people wherever the words around say so.
THINGS_OR_PEOPLE = word_set(
    """julia ruby ada pascal haskell cassandra jenkins jasmine maven django kafka hugo jekyll alexa siri
    claude watson gemini mercedes tesla chase ford dell morgan wendy victoria charlotte sydney stanford nova
    aurora christian cornell"""
)
THINGS = word_set(
    """postman python java javascript typescript kotlin golang perl scala matlab sql mysql postgres postgresql
    mongodb mariadb redis elasticsearch kubernetes docker terraform ansible linux unix ubuntu debian android
    ios macos azure aws gcp jira confluence github gitlab bitbucket git figma photoshop powerpoint quickbooks
    salesforce hubspot zendesk shopify wordpress tableau looker databricks hadoop tensorflow pytorch keras
    numpy nginx graphql vue nodejs laravel xero netsuite workday asana trello okta splunk grafana datadog
    autocad solidworks revit google microsoft amazon facebook meta instagram whatsapp twitter linkedin youtube
    tiktok netflix spotify uber lyft airbnb paypal ebay etsy adobe apache cisco ibm intel nvidia samsung sony
    huawei lenovo siemens bosch nokia toyota honda nissan hyundai bmw audi volvo boeing airbus nike adidas
    ikea walmart costco tesco sainsbury aldi lidl starbucks mcdonalds nestle unilever pepsi pepsico disney
    pfizer moderna novartis verizon comcast vodafone fedex dhl deloitte accenture kpmg pwc mckinsey infosys
    wipro capgemini barclays hsbc citi citibank citigroup santander mastercard amex equifax experian
    transunion fico venmo klarna zillow bloomberg reuters forbes harvard yale princeton caltech mit
    ucla openai anthropic chatgpt gpt copilot mistral iphone ipad macbook airpods xbox playstation nintendo
    bluetooth wifi covid medicare medicaid christmas easter ramadan diwali hanukkah eid passover thanksgiving
    halloween english french spanish german italian portuguese russian arabic hindi urdu bengali mandarin
    cantonese swahili turkish greek latin hebrew american british european australian canadian monday tuesday
    wednesday thursday friday saturday sunday january february september october november december feb apr jul
    aug sep sept oct nov dec cv json yaml csv xml html css pdf url faq hr ceo cfo cto coo vp svp mba phd bsc
    msc cpa cfa pmp gpa kpi kpis okr okrs crm erp saas devops fintech ok uk usa eu scrum kanban hipaa gdpr
    osha evenhand acme todo tbd asap fyi"""
)
_PHRASES = """john deere, john lewis, john hancock, johns hopkins, morgan stanley, goldman sachs, merrill
    lynch, wells fargo, charles schwab, edward jones, raymond james, fannie mae, freddie mac, sallie mae, jp
    morgan, lockheed martin, northrop grumman, booz allen, grant thornton, robert half, eli lilly, kaiser
    permanente, philip morris, sherwin williams, hewlett packard, hewlett-packard, harley davidson, ralph
    lauren, calvin klein, tommy hilfiger, hugo boss, louis vuitton, michael kors, kate spade, ann taylor,
    estee lauder, mary kay, neiman marcus, tim hortons, trader joe, walt disney, warner bros, rolls royce,
    aston martin, alfa romeo, carnegie mellon, george mason, james madison, notre dame, ann arbor, palo
    alto, maria db, monte carlo, dow jones, berkshire hathaway, thomson reuters, sarbanes oxley,
    sarbanes-oxley, dodd-frank, myers briggs, myers-briggs, magna cum, summa cum, cum laude, phi beta, beta
    kappa, curriculum vitae, lorem ipsum, jack daniel, papa john, dr pepper, dr martens, mr coffee, harry
    potter, sherlock holmes, santa claus, black friday"""
THING_PHRASES = frozenset(tuple(phrase.split()) for phrase in _PHRASES.split(","))
